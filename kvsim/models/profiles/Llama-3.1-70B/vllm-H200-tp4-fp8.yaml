format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 9.201
  per_token_ms: 0.04442
  per_decode_token_ms: 0.04204
  small_batch_ms: 1.792
  hidden_ms: 2.452
  per_context_token_ms: 2.214e-05
  per_attention_pair_ms: 1.141e-06
  all_experts_ms: 0.0
  launch_floor_ms: 46.17
  graph_tokens: 512
front_end:
  serial_ms: 0.7701
  serial_per_token_ms: 0.001741
  delay_ms: 8.624
  per_token_ms: 0.002951
  per_running_ms: 0.097
  jitter: 0.3455
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528622
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0315
  tpot: 0.0314
  ttft: 0.0265
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
