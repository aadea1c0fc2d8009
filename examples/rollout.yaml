# Is this rollout safe at this hour? The page has the timeline, alerts and a rollback trigger.
#   kvsim run rollout.yaml --impact --report rollout.html
# Restarting half the fleet at once is not:
#   kvsim run rollout.yaml --set 'changes.0.rollout={max_surge: 0, max_unavailable: 50%}'  # exits 1
workload:
  generate:
    duration_s: 900
    requests_per_s: 6
    turns: 4
    think_s: 15
    system_tokens: 3000
    user_tokens: 500
    output_tokens: 300
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
fleet: {replicas: 4, router: cache-aware, startup_s: 60, drain_s: 30}
changes:
  - {at_s: 300, rollout: {max_surge: 1, max_unavailable: 0}}
slo: {ttft_p99_ms: 1500, tpot_p99_ms: 100, window_s: 60}
warmup_s: 120
