format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 5.993
  per_token_ms: 0.01093
  per_decode_token_ms: 0.01407
  small_batch_ms: 0.2884
  hidden_ms: 0.3379
  per_context_token_ms: 8.673e-06
  per_attention_pair_ms: 5.724e-07
  all_experts_ms: 8.215
  experts_per_token_share: 0.03125
  launch_floor_ms: 67.4
  graph_tokens: 512
front_end:
  serial_ms: 0.9321
  serial_per_token_ms: 0.001963
  delay_ms: 10.56
  per_token_ms: 0.004407
  per_running_ms: 0.3826
  jitter: 0.5268
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056166
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0134
  tpot: 0.0142
  ttft: 0.0424
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
