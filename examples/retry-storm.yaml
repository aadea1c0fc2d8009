# A rollout that takes half the fleet away for a minute, twice. The fleet would catch up, but its
# clients retry and their gateway cancels nothing, so it works on for callers who have left.
#   kvsim run retry-storm.yaml --impact
# Without retries it recovers:
#   --set clients.retries=0
# With one spare replica at a time, nothing fails:
#   --set 'changes.0.rollout={max_surge: 1, max_unavailable: 0}'
workload:
  generate:
    duration_s: 1200
    requests_per_s: 9.5
    turns: 8
    think_s: 15
    system_tokens: 3000
    user_tokens: 500
    output_tokens: 300
    context_tokens: 40000
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
fleet: {replicas: 4, router: cache-aware, startup_s: 60, drain_s: 30}
clients: {first_token_timeout_s: 10, retries: 2, cancel_on_timeout: false}
changes:
  - {at_s: 300, rollout: {max_surge: 0, max_unavailable: 50%}}
warmup_s: 150
