format: 1
source: fitted on 13 closed-loop runs of vllm 0.17.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.17.0
  model: Kimi-K2.5-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    enable_expert_parallel: true
cost:
  step_ms: 6.681
  per_token_ms: 0.01669
  per_decode_token_ms: 0.01153
  small_batch_ms: 0.5839
  hidden_ms: 0.384
  per_context_token_ms: 4.851e-06
  per_attention_pair_ms: 4.711e-07
  all_experts_ms: 18.55
  experts_per_token_share: 0.020833333333333332
  launch_floor_ms: 126.0
  graph_tokens: 512
front_end:
  serial_ms: 0.7874
  serial_per_token_ms: 0.002004
  delay_ms: 14.17
  per_token_ms: 0.004224
  per_running_ms: 0.1297
  jitter: 0.4533
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 263842
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 13
  e2e: 0.0162
  tpot: 0.0169
  ttft: 0.0417
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
