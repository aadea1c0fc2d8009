format: 1
engine: sglang
model: meta-llama/Llama-3.1-70B
gpu: H100
tensor_parallel_size: 8
context_tokens: 131072
kv_tokens: 1392213
kv_tokens_source: as SGLang 0.5.9 logged it at mem_fraction_static 0.9
cost:
  step_ms: 11.275
  # Bursts with inputs up to 2,048 and 8,192 prefilled 23.6k and 23.0k uncached tokens a second:
  # 42.4 and 43.5 us a token. Less the fixed part of an 8,192-token step (1.4 us) and attention
  # (0.7 and 2.7 us), that leaves 40.3 and 39.4.
  per_token_ms: 0.0399
  per_decode_token_ms: 0.02836
  per_context_token_ms: 0.00001677
  per_attention_pair_ms: 0.000000656  # from FLOP counts at 500 TFLOP/s a GPU, not fitted
source: fitted on the SGLang 0.5.9 runs of Scicom-AI-Enterprise-Organization/llm-benchmaq
caveat: >-
  Step times are provisional: fitted on prompts of up to 8,192 tokens, extended by FLOP counts,
  and without time outside the GPU step, so TTFT at low load is too low.
