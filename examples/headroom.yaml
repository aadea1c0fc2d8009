# How far can traffic grow, and what binds: prefill, decode or KV memory?
#   kvsim size headroom.yaml --headroom
workload:
  generate: {duration_s: 120, requests_per_s: 5}
engine: {kind: vllm, model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet: {replicas: 2, router: cache-aware}
slo: {ttft_p95_ms: 400, tpot_p95_ms: 25}
