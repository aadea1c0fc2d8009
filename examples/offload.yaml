# More GPUs, or more DRAM? Agents return to long contexts that the GPUs cannot all keep.
#   kvsim size offload.yaml --tier-gib cpu=0,200,800 --resamples 0
#   kvsim run offload.yaml
workload:
  generate:
    duration_s: 600
    requests_per_s: 3
    turns: 10
    think_s: 30
    system_tokens: 2000
    user_tokens: 3000
    output_tokens: 100
    context_tokens: 32000
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
cache:
  tiers: [{name: cpu, gib: 800, gb_per_s: 76}]
fleet: {replicas: 2, router: session-affinity}
slo: {ttft_p90_ms: 2000}
prices: {gpu_hour: {H100: 3.00}, gib_hour: {cpu: 0.003}}  # made up: use yours
warmup_s: 200
