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
cost:
  step_ms: 5.912
  per_token_ms: 0.008116
  per_decode_token_ms: 0.01551
  small_batch_ms: 0.28
  hidden_ms: 0.3613
  per_context_token_ms: 1.018e-05
  per_attention_pair_ms: 5.843e-07
  all_experts_ms: 8.162
  experts_per_token_share: 0.03125
  launch_floor_ms: 67.4
  graph_tokens: 512
front_end:
  serial_ms: 0.7723
  serial_per_token_ms: 0.001908
  delay_ms: 5.285
  per_token_ms: 0.004466
  per_running_ms: 0.5306
  jitter: 0.3838
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056168
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0135
  tpot: 0.0131
  ttft: 0.0416
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
