# How do the number of replicas and the router trade off against the SLO?
#   kvsim sweep sweep.yaml --vary fleet.replicas=2..4 --vary fleet.router=round-robin,cache-aware
# With `-o grid.csv` the table is written as points finish, and an interrupted sweep resumes.
workload:
  generate: {kind: chat, duration_s: 240, requests_per_s: 5, system_tokens: 2000, user_tokens: 600}
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
slo: {ttft_p99_ms: 2500, tpot_p99_ms: 70}
