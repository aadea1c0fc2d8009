format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5-NVFP4
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 5.195
  per_token_ms: 0.008244
  per_decode_token_ms: 0.01794
  small_batch_ms: 0.8244
  hidden_ms: 0.1416
  per_context_token_ms: 5.128e-06
  per_attention_pair_ms: 2.863e-07
  all_experts_ms: 4.696
  experts_per_token_share: 0.03125
  launch_floor_ms: 67.4
  graph_tokens: 512
front_end:
  serial_ms: 1.258
  serial_per_token_ms: 0.001568
  delay_ms: 7.337
  per_token_ms: 0.002316
  per_running_ms: 0.3741
  jitter: 0.3986
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056168
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0296
  tpot: 0.0304
  ttft: 0.0568
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
