# What is the best hit rate possible, and where is the rest lost?
# The ceiling, and the cache that it takes:
#   kvsim curve hit-rate.yaml --model Qwen/Qwen3-32B
# What this fleet hits, and the cause of each missed token:
#   kvsim run hit-rate.yaml --report hit-rate.html
# A router that follows the cache wins back those sent to the wrong replica:
#   kvsim run hit-rate.yaml --set fleet.router=cache-aware
workload:
  generate:
    duration_s: 600
    requests_per_s: 4
    turns: 4
    think_s: 20
    system_tokens: 1500
    user_tokens: 500
    output_tokens: 200
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
fleet: {replicas: 4, router: round-robin}
