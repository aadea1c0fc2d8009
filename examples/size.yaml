# How many GPUs, of which kind, meet my SLO? The prices are made up: put in your own.
#   kvsim size size.yaml --replica-down --cold
#   kvsim size size.yaml --gpu H100,L40S --weights bf16,fp8
workload:
  generate: {duration_s: 120, requests_per_s: 12}
engine: {kind: vllm, model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet: {router: cache-aware}
slo: {ttft_p99_ms: 1000, tpot_p99_ms: 25}
prices:
  gpu_hour: {H100: 3.00, L40S: 1.10}
  currency: USD
