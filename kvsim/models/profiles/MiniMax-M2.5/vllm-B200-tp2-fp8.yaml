format: 1
source: fitted on 11 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 7.258
  per_token_ms: 0.01232
  per_decode_token_ms: 0.01928
  small_batch_ms: 0.3007
  hidden_ms: 0.2704
  per_context_token_ms: 8.253e-06
  per_attention_pair_ms: 5.625e-07
  all_experts_ms: 14.6
  experts_per_token_share: 0.03125
  launch_floor_ms: 77.5
  graph_tokens: 512
front_end:
  serial_ms: 0.8779
  serial_per_token_ms: 0.003359
  delay_ms: 11.03
  per_token_ms: 0.009849
  per_running_ms: 1.04
  jitter: 0.4247
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 528618
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 11
  e2e: 0.0306
  tpot: 0.03
  ttft: 0.0401
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
