format: 1
engine: vllm
model: meta-llama/Llama-3.1-70B
gpu: H100
tensor_parallel_size: 8
context_tokens: 131072
kv_tokens: 1392213
kv_tokens_source: assumed from what SGLang 0.5.9 logged for this model on these GPUs
cost:
  step_ms: 10.027
  per_token_ms: 0.032755
  per_decode_token_ms: 0.05494
  per_context_token_ms: 0.00001952
  per_attention_pair_ms: 0.000000656  # from FLOP counts at 500 TFLOP/s a GPU, not fitted
  launch_floor_ms: 28.909
  graph_tokens: 512
source: fitted on the April 2026 vLLM runs of Scicom-AI-Enterprise-Organization/llm-benchmaq
caveat: >-
  Step times are provisional: fitted on prompts of up to 4,096 tokens, extended by FLOP counts,
  and without time outside the GPU step, so TTFT at low load is too low.
