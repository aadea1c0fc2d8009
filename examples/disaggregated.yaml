# Long prompts stall everybody's decoding. Do separate prefill replicas help, and how many?
#   kvsim run disaggregated.yaml
#   kvsim run disaggregated.yaml --set disaggregation=null --set fleet.replicas=4  # exits 1
#   kvsim size disaggregated.yaml --resamples 0
workload:
  generate: {kind: rag, requests_per_s: 12, duration_s: 60, top_k: 12, output_tokens: 150}
engine: {kind: vllm, model: meta-llama/Llama-3.1-8B, gpu: H100}
fleet: {replicas: 2, router: least-loaded}
disaggregation:
  prefill: {replicas: 2, router: least-loaded}
  gb_per_s: 40
slo: {ttft_p99_ms: 1500, tpot_p99_ms: 20}
