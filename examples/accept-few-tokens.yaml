# Can every request hit while caching gains nothing? Only a short header is shared, before 8,000
# new tokens: 100% of requests hit and 0.8% of tokens, so the warm gate fails.
#   kvsim accept accept-few-tokens.yaml  # exits 1
workload:
  generate:
    duration_s: 300
    requests_per_s: 1
    output_tokens: 50
    prompt:
      - {name: header, tokens: 64}
      - {name: document, tokens: 8000, scope: request}
engine: {gpu: H100, kv_tokens: 400000, cost: {step_ms: 10, per_token_ms: 0.04}}
accept: {warm_ttft_gain: 0.2}
