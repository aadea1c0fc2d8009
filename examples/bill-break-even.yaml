# Does caching pay? Ten requests of 8,000 shared and 500 new tokens, at one unit for 1,000 tokens.
# A minute apart they cost 30.6, against 85 uncached. Ten minutes apart, the entry expires: 117.
#   kvsim bill bill-break-even.yaml
#   kvsim bill bill-break-even.yaml --set workload.clock_scale=0.1
#   kvsim compare bill-break-even.yaml --vary provider.breakpoints=auto,shared
workload:
  generate:
    requests: 10
    requests_per_s: 0.0166667
    arrivals: constant
    length_cv: 0
    prompt:
      - {name: shared, tokens: 8000}
      - {name: new, tokens: 500, scope: request}
provider:
  name: generic
  ttl_s: 300
  breakpoints: [shared]
  rules: {write: 1.4, read: 0.2}
  prices: {input: 1, output: 0, per_tokens: 1000, currency: units}
