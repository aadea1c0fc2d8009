format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5-NVFP4
  gpu: B300
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 5.913
  per_token_ms: 0.008273
  per_decode_token_ms: 0.01579
  small_batch_ms: 0.2814
  hidden_ms: 0.3796
  per_context_token_ms: 1.012e-05
  per_attention_pair_ms: 5.551e-07
  all_experts_ms: 8.162
  experts_per_token_share: 0.03125
  launch_floor_ms: 78.33
  graph_tokens: 2048
front_end:
  serial_ms: 0.6823
  serial_per_token_ms: 0.002151
  delay_ms: 5.408
  per_token_ms: 0.004249
  per_running_ms: 0.5966
  jitter: 0.387
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056166
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0155
  tpot: 0.0153
  ttft: 0.0328
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
