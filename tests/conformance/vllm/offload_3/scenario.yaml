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
    block_size: 32
    max_num_seqs: 8
    max_num_batched_tokens: 2048
    max_model_len: 400
    enable_prefix_caching: false
    enable_chunked_prefill: true
    scheduling_policy: fcfs
    async_scheduling: true
    scheduler_reserve_full_isl: true
    watermark: 0.02
    long_prefill_token_threshold: 40
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
cache:
  tiers:
  - name: cpu
    tokens: 2400
    chunk_tokens: 32
    gb_per_s: 20
  kv_bytes_per_token: 1000000
