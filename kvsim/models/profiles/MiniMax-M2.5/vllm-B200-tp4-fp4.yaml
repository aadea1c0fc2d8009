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
cost:
  step_ms: 5.162
  per_token_ms: 0.008259
  per_decode_token_ms: 0.0192
  small_batch_ms: 0.9668
  hidden_ms: 0.1365
  per_context_token_ms: 4.919e-06
  per_attention_pair_ms: 2.915e-07
  all_experts_ms: 4.7
  experts_per_token_share: 0.03125
  launch_floor_ms: 67.4
  graph_tokens: 512
front_end:
  serial_ms: 0.7872
  serial_per_token_ms: 0.00248
  delay_ms: 7.959
  per_token_ms: 0.003336
  per_running_ms: 0.7414
  jitter: 0.4822
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056160
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0186
  tpot: 0.0153
  ttft: 0.1114
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
