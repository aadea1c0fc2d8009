workload:
  generate: {duration_s: 900, requests_per_s: 20}
engine: {model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet:
  replicas: 4
  router: sticky
  router_options: {slack: 4}
