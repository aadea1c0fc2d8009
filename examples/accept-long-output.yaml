# Does a faster first token make a faster answer? With 2,000 tokens to write, caching takes most of
# TTFT and little of E2E.
#   kvsim accept accept-long-output.yaml
workload:
  generate:
    duration_s: 1200
    requests_per_s: 0.1
    output_tokens: 2000
    length_cv: 0
    prompt:
      - {name: manual, tokens: 8000}
      - {name: question, tokens: 200, scope: request}
engine: {gpu: H100, kv_tokens: 400000, cost: {step_ms: 10, per_token_ms: 0.04}}
accept: {warm_ttft_gain: 0.5, cold_timeout_s: 60}
