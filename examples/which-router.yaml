# Which router? Hits, tail latency and balance on the same traffic, each against round-robin.
#   kvsim compare which-router.yaml --vary fleet.router=round-robin,session-affinity,cache-aware
# How sure is it that round-robin meets the SLO?
#   kvsim run which-router.yaml --intervals
workload:
  generate:
    duration_s: 300
    requests_per_s: 8
    turns: 6
    system_tokens: 2000
engine:
  model: meta-llama/Llama-3.1-8B
  gpu: H100
fleet:
  replicas: 3
slo:
  ttft_p99_ms: 500
