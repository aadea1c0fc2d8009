# What does keeping tenants apart cost? Two tenants send the same 8,000 tokens, and with a salt each they share nothing.
#   kvsim scopes scopes.yaml
#   kvsim run scopes.yaml --by tenant
workload:
  salt: tenant
  generate:
    duration_s: 90
    requests_per_s: 12
    tenants: 2
    groups: 5
    users: 100
    output_tokens: 50
    prompt:
      - {name: handbook, tokens: 8000}
      - {name: question, tokens: 160, scope: request}
engine: {model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet: {router: round-robin}
slo: {ttft_p95_ms: 1000}
