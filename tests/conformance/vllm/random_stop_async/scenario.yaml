workload:
  trace: trace.jsonl.xz
  block_size: 1
  arrivals: exact
  reuse_outputs: false
  max_tokens: exact
  ignore_eos: false
engine:
  kind: vllm
  kv_tokens: 640
  flags:
    block_size: 16
    max_num_seqs: 64
    max_num_batched_tokens: 2048
    max_model_len: 400
    enable_prefix_caching: true
    enable_chunked_prefill: false
    scheduling_policy: fcfs
    async_scheduling: true
    scheduler_reserve_full_isl: true
    watermark: 0.02
    long_prefill_token_threshold: 0
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
