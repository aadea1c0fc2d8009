workload:
  trace: trace.jsonl.xz
  block_size: 1
  arrivals: exact
  reuse_outputs: false
  max_tokens: exact
  ignore_eos: false
engine:
  kind: vllm
  flags:
    block_size: 64
    max_num_seqs: 64
    max_num_batched_tokens: 6144
    max_model_len: 1200
    enable_prefix_caching: true
    enable_chunked_prefill: true
    scheduling_policy: fcfs
    async_scheduling: true
    scheduler_reserve_full_isl: true
    watermark: 0.0
    long_prefill_token_threshold: 0
    prefix_cache_retention_interval: None
    num_gpu_blocks_override: 37
  model: config.json
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
fleet:
  replicas: 1
