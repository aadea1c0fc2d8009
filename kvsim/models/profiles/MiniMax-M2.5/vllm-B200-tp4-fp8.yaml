format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.932
  per_token_ms: 0.007054
  per_decode_token_ms: 0.01098
  small_batch_ms: 0.2303
  hidden_ms: 0.1336
  per_context_token_ms: 4.468e-06
  per_attention_pair_ms: 2.858e-07
  all_experts_ms: 7.302
  experts_per_token_share: 0.03125
  launch_floor_ms: 77.5
  graph_tokens: 512
front_end:
  serial_ms: 0.8783
  serial_per_token_ms: 0.00222
  delay_ms: 13.3
  per_token_ms: 0.004661
  per_running_ms: 0.4066
  jitter: 0.3576
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056164
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0292
  tpot: 0.0304
  ttft: 0.0251
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
