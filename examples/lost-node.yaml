# Do I survive a burst or a lost node? Traffic doubles for a minute at 200 s, and a replica dies
# at 500 s. Clients time out and retry.
#   kvsim run lost-node.yaml --impact --by window
# The least fleet that survives both:
#   kvsim size lost-node.yaml
workload:
  generate:
    duration_s: 800
    stages:
      - {duration_s: 200, requests_per_s: 5}
      - {duration_s: 60, requests_per_s: 10}
      - {duration_s: 540, requests_per_s: 5}
    turns: 3
    think_s: 15
    system_tokens: 3000
    user_tokens: 500
    output_tokens: 300
engine:
  model: Qwen/Qwen3-32B
  gpu: H100
  flags: {tensor_parallel_size: 2}
fleet: {replicas: 4, router: cache-aware, startup_s: 90}
clients: {first_token_timeout_s: 10, retries: 3}
changes:
  - {at_s: 500, crash: {replica: 0, detect_s: 5}}
slo: {ttft_p99_ms: 3000, tpot_p99_ms: 100}
