# vLLM or SGLang? The same chat traffic on both: at each one's defaults, at equal KV, and at equal
# step cost, with the difference split by cause.
#   kvsim compare engines.yaml --vary engine.kind=vllm,sglang
workload:
  generate:
    duration_s: 500
    requests_per_s: 2
    think_s: 60
    turns: 6
    system_tokens: 2000
engine:
  command: vllm serve meta-llama/Llama-3.1-70B --tensor-parallel-size 4
  gpu: H100
