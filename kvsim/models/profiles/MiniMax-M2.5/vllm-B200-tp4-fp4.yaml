format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 5.173
  per_token_ms: 0.008761
  per_decode_token_ms: 0.01949
  small_batch_ms: 0.6082
  hidden_ms: 0.1293
  per_context_token_ms: 4.523e-06
  per_attention_pair_ms: 2.844e-07
  all_experts_ms: 4.997
  experts_per_token_share: 0.03125
  launch_floor_ms: 69.66
  graph_tokens: 2048
front_end:
  serial_ms: 0.7489
  serial_per_token_ms: 0.002185
  delay_ms: 7.885
  per_token_ms: 0.003121
  per_running_ms: 0.6727
  jitter: 0.5198
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056160
  attention_pairs: 33547015
error:
  method: each run left out
  runs: 12
  e2e: 0.0249
  tpot: 0.023
  ttft: 0.1113
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
