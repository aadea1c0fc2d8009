workload:
  trace: trace.jsonl.xz
  block_size: 1
  arrivals: exact
  reuse_outputs: false
  max_tokens: exact
  ignore_eos: false
engine:
  kind: vllm
  kv_tokens: 448
  flags:
    block_size: 4
    max_num_seqs: 48
    max_num_batched_tokens: 48
    max_model_len: 400
    enable_prefix_caching: true
    enable_chunked_prefill: true
    scheduling_policy: fcfs
    async_scheduling: true
    scheduler_reserve_full_isl: true
    watermark: 0.0
    long_prefill_token_threshold: 0
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
cache:
  tiers:
  - name: cpu
    tokens: 1200
    chunk_tokens: 4
    gb_per_s: 20
  kv_bytes_per_token: 1000000
