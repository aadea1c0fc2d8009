# Which nodes do I order when, for the year in forecast.csv: H200 or B200? First for a dense model,
# and then for a mixture of experts. Prices and power are made up: put in your own.
#   kvsim size forecast.yaml --forecast forecast.csv --gpu H200,B200 --plan plan.csv
#   kvsim size forecast.yaml --forecast forecast.csv --gpu H200,B200 --set engine.model=MiniMaxAI/MiniMax-M2.5
workload:
  generate: {duration_s: 60, requests_per_s: 6}
engine:
  model: meta-llama/Llama-3.1-70B
  gpu: H200
  flags: {tensor_parallel_size: 4, quantization: fp8}
fleet: {router: cache-aware}
slo: {ttft_p95_ms: 1500, tpot_p95_ms: 30}
prices:
  gpu_hour: {H200: 3.50, B200: 5.50}
  currency: USD
purchase:
  lead_weeks: 12
  node_price: {H200: 300000, B200: 480000}
  node_kw: {H200: 10, B200: 14}
  pue: 1.3
  kwh_price: 0.12
