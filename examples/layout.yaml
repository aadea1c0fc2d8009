# Which part of my prompt breaks the cache? One of twenty segments is new in every request.
# Third in line, it leaves 10% of a warm prompt reusable; last, 95%.
#   kvsim layout layout.yaml
workload:
  generate:
    requests: 100
    requests_per_s: 0.5
    arrivals: constant
    output_tokens: 20
    prompt:
      - {name: section 1, tokens: 1000}
      - {name: section 2, tokens: 1000}
      - {name: state, tokens: 1000, scope: request, owner: runtime}
      - {name: section 4, tokens: 1000}
      - {name: section 5, tokens: 1000}
      - {name: section 6, tokens: 1000}
      - {name: section 7, tokens: 1000}
      - {name: section 8, tokens: 1000}
      - {name: section 9, tokens: 1000}
      - {name: section 10, tokens: 1000}
      - {name: section 11, tokens: 1000}
      - {name: section 12, tokens: 1000}
      - {name: section 13, tokens: 1000}
      - {name: section 14, tokens: 1000}
      - {name: section 15, tokens: 1000}
      - {name: section 16, tokens: 1000}
      - {name: section 17, tokens: 1000}
      - {name: section 18, tokens: 1000}
      - {name: section 19, tokens: 1000}
      - {name: section 20, tokens: 1000}
engine: {model: meta-llama/Llama-3.1-8B, gpu: H100}
