# Does a shared store soften a rollout? New replicas read what the old ones computed.
#   kvsim run rollout-shared-tier.yaml --impact
# Without it, they compute every conversation again:
#   kvsim run rollout-shared-tier.yaml --impact --set 'cache.tiers=[]'  # exits 1
workload:
  generate:
    duration_s: 600
    requests_per_s: 5
    turns: 10
    think_s: 8
    system_tokens: 2000
    user_tokens: 2000
    output_tokens: 100
    context_tokens: 32000
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
cache:
  tiers: [{name: mooncake, gib: 2000, replica_gb_per_s: 40}]
fleet: {replicas: 4, router: session-affinity, startup_s: 60, drain_s: 30}
changes:
  - {at_s: 300, rollout: {max_surge: 100%, max_unavailable: 0}}
slo: {ttft_p90_ms: 1500, window_s: 20}
warmup_s: 150
