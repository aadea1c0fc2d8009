format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.781
  per_token_ms: 0.006412
  per_decode_token_ms: 0.0102
  small_batch_ms: 0.2596
  hidden_ms: 0.1065
  per_context_token_ms: 5.608e-06
  per_attention_pair_ms: 2.809e-07
  all_experts_ms: 7.255
  experts_per_token_share: 0.03125
  launch_floor_ms: 77.5
  graph_tokens: 512
front_end:
  serial_ms: 0.7253
  serial_per_token_ms: 0.00158
  delay_ms: 10.27
  per_token_ms: 0.001826
  per_running_ms: 0.233
  jitter: 0.4313
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056168
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0203
  tpot: 0.0206
  ttft: 0.0445
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
