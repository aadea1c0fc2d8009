# Which rollout is the fastest that keeps the SLO with one spare GPU? How many replicas would
# carry the one that is written here?
#   kvsim size rollout-plan.yaml --plan-rollout
#   kvsim size rollout-plan.yaml --rollout
workload:
  generate: {duration_s: 300, requests_per_s: 10}
engine: {kind: vllm, model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet: {replicas: 4, router: cache-aware, startup_s: 40, spare_gpus: 1, drain_s: 20}
changes:
  - {at_s: 60, rollout: {max_surge: 1, max_unavailable: 0}}
slo: {ttft_p95_ms: 400, tpot_p95_ms: 15, window_s: 30}
