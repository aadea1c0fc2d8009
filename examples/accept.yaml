# Should this fleet turn prefix caching on? A complete acceptance test: four loads, three gates
# and the record. The second command is a budget that caching does not meet.
#   kvsim accept accept.yaml --export loads
#   kvsim accept accept.yaml --set accept.cold_timeout_s=2 --set slo=  # exits 1
workload:
  generate:
    duration_s: 300
    requests_per_s: 4
    salt: tenant
    output_tokens: 100
    mix:
      - {kind: chat, share: 3, tenant: shop, think_s: 15, system_tokens: 3000}
      - {kind: rag, share: 1, tenant: support}
engine: {gpu: H100, kv_tokens: 400000, cost: {step_ms: 10, per_token_ms: 0.08}}
fleet: {replicas: 3, router: cache-aware}
slo: {ttft_p99_ms: 1400}
accept:
  warm_ttft_gain: 0.3
  mixed_tail_regression: 0.05
  cold_timeout_s: 60
  recovery: {after: version, at_s: 150}
