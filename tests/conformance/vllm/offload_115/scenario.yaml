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
    block_size: 4
    max_num_seqs: 64
    max_num_batched_tokens: 2048
    max_model_len: 400
    enable_prefix_caching: true
    enable_chunked_prefill: true
    scheduling_policy: priority
    async_scheduling: false
    scheduler_reserve_full_isl: true
    watermark: 0.02
    long_prefill_token_threshold: 12
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
cache:
  tiers:
  - name: cpu
    tokens: 800
    chunk_tokens: 4
    gb_per_s: 20
  kv_bytes_per_token: 1000000
