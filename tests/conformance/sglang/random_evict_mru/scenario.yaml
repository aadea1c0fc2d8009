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
    chunked_prefill_size: 2048
    max_prefill_tokens: 16384
    context_length: 400
    schedule_policy: lpm
    schedule_conservativeness: 0.1
    radix_eviction_policy: mru
    enable_mixed_chunk: true
    disable_radix_cache: false
    disable_overlap_schedule: true
  cost:
    step_ms: 5
    per_token_ms: 0.02
    per_context_token_ms: 1.5625e-05
