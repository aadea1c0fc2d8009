"""The launch flags that are not fields of flags.py: other names, harmless ones and refused ones.

A flag that is in none of these lists is reported as not modelled, so a gap here hides nothing.
"""

import re

_BOTH = {"model_path": "model", "dp": "data_parallel_size", "tp": "tensor_parallel_size"}
ALIASES = {
    "vllm": {
        **_BOTH,
        "pp": "pipeline_parallel_size",
        "ep": "enable_expert_parallel",
        "q": "quantization",
        "dcp": "decode_context_parallel_size",
        "pcp": "prefill_context_parallel_size",
        "dpl": "data_parallel_size_local",
        "sc": "speculative_config",
        "cc": "compilation_config",
        "ac": "attention_config",
        "n": "nnodes",
        "r": "node_rank",
        "device_memory_utilization": "gpu_memory_utilization",
    },
    "sglang": {
        **_BOTH,
        "tp_size": "tensor_parallel_size",
        "pp": "pipeline_parallel_size",
        "pp_size": "pipeline_parallel_size",
        "dp_size": "data_parallel_size",
        "ep": "ep_size",
        "expert_parallel_size": "ep_size",
        "dcp_size": "decode_context_parallel_size",
        "attn_dp_size": "attention_data_parallel_size",
        "attn_cp_size": "attention_context_parallel_size",
        "cuda_graph_max_bs_decode": "cuda_graph_max_bs",
    },
}

_RANKS = "spreads ranks over servers. Describe one server, and give their number as fleet.replicas"
_SHARED_EXPERTS = (
    "gives each GPU its own scheduler and KV. Describe one such rank, with engine.kv_tokens from"
    " its log and a profile measured on it, and give their number as fleet.replicas"
)
_SPLIT_CONTEXT = (
    "divides each request's KV among GPUs, which is not modelled. Remove it, and give"
    " engine.kv_tokens from the start-up log and a profile measured with it"
)
# Without these the answer would be plainly wrong. A size of 1 means that the feature is off.
REFUSED = {
    "data_parallel_rank": _RANKS,
    "data_parallel_external_lb": _RANKS,
    "data_parallel_hybrid_lb": _RANKS,
    "data_parallel_size_local": _RANKS,
    "enable_dp_attention": _SHARED_EXPERTS,
    "attention_data_parallel_size": _SHARED_EXPERTS,
    "decode_context_parallel_size": _SPLIT_CONTEXT,
    "prefill_context_parallel_size": _SPLIT_CONTEXT,
    "attention_context_parallel_size": _SPLIT_CONTEXT,
    "config": "names a file of further flags, which is not read. Put them on the line",
}

SECRET = re.compile(r"(admin_)?api_key|.*_password")
HARMLESS_SWITCH = re.compile(
    r"""(no_)?(
        trust_(remote_code|request_.*) | allow_credentials | https | use_tqdm_on_load
      | log_(requests|error_stack|schedule_decisions) | show_time_cost
      | skip_server_warmup | sleep_on_idle
      | aggregate_engine_logging | kv_cache_metrics | cudagraph_metrics | export_metrics_to_file
      | exclude_tools_when_tool_choice_none | return_tokens_as_token_ids
      | stream_response_default_include_usage | weight_loader_disable_mmap
      | (en|dis)able_(
            log_.* | (.*_)?metrics(_for_all_schedulers)? | request_time_stats_logging | trace
          | uvicorn_access_log | fastapi_docs | offline_docs | ssl_refresh | p2p_check
          | auto_tool_choice | reasoning | cache_report | prompt_tokens_details
          | request_id_headers | server_load_tracking | force_include_usage
          | tokenizer_info_endpoint
        )
    )""",
    re.VERBOSE,
)
HARMLESS_WITH_VALUE = re.compile(
    r"""host | (.*_)?port | uds | (fastapi_)?root_path | ssl_.* | allowed_.* | hf_token
      | (admin_)?api_key | served_model_name | weight_version | response_role
      | (uvicorn_)?log_.* | logging_config | max_log_len | decode_log_interval
      | disable_access_log_for_endpoints | uvicorn_access_log_exclude_prefixes | crash_dump_folder
      | otlp_.* | collect_detailed_traces | show_hidden_metrics_for_version | kv_events_config
      | bucket_.* | .*_tokens_buckets | extra_metric_labels | export_metrics_to_file_dir
      | .*_parser(_plugin)? | (hf_)?chat_template.* | default_chat_template_kwargs
      | completion_template | tool_server | tokenizer(_path|_mode|_revision)? | (code_)?revision
      | generation_config | sampling_defaults | (random_)?seed | download_dir | load_format
      | safetensors_.* | model_loader_extra_config | ignore_patterns | file_storage_path
      | (soft_)?watchdog_timeout | dist_timeout | dist_init_addr | master_addr | node_rank
      | base_gpu_id | gpu_id_step | device_ids | prefix_caching_hash_algo | swap_space
    """,
    re.VERBOSE,
)
HARMLESS_VARIABLE = re.compile(
    r".*_(KEY|TOKEN|PORT|IP|DIR|ROOT|PATH|LOG(GING)?|TIMEOUT|USAGE|MULTIPROC|MODELSCOPE)(_.*)?"
    r"|(VLLM|SGLANG)_ALLOW_(LONG_MAX_MODEL_LEN|OVERWRITE_LONGER_CONTEXT_LEN)"
)
