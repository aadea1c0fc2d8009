# An hour of multi-turn chat on eight vLLM replicas, which are restarted after 20 minutes.
workload:
  generate:
    duration_s: 3600
    requests_per_s: 16
    turns: 8
    think_s: 40
    system_tokens: 1500
    user_tokens: 600
    output_tokens: 250
engine:
  kind: vllm
  model: meta-llama/Llama-3.1-70B
  gpu: H100
  kv_tokens: 1392000
  flags: {tensor_parallel_size: 8}
fleet:
  replicas: 8
  router: cache-aware
  startup_s: 120
changes:
  - {at_s: 1200, rollout: {max_surge: 25%, max_unavailable: 25%, drain_s: 45, grace_s: 60}}
slo: {ttft_p99_ms: 2000, tpot_p99_ms: 50}
