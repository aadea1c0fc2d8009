workload:
  trace: trace.jsonl.xz
  block_size: 1
  arrivals: exact
  reuse_outputs: false
  max_tokens: exact
  ignore_eos: false
engine:
  kind: sglang
  kv_tokens: 640
  flags:
    page_size: 1
    max_running_requests: 64
    chunked_prefill_size: 32
    max_prefill_tokens: 300
    context_length: 400
    schedule_policy: lpm
    schedule_conservativeness: 1.0
    radix_eviction_policy: priority
    enable_mixed_chunk: true
    disable_radix_cache: false
    disable_overlap_schedule: false
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
