format: 1
source: fitted on 11 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: MiniMax-M2.5
  gpu: H100
  flags:
    tensor_parallel_size: 4
    enable_prefix_caching: false
    async_scheduling: true
    enable_expert_parallel: true
cost:
  step_ms: 8.018
  per_token_ms: 0.01957
  per_decode_token_ms: 0.009082
  small_batch_ms: 0.3133
  hidden_ms: 0.2351
  per_context_token_ms: 1.905e-05
  per_attention_pair_ms: 6.875e-07
  all_experts_ms: 16.78
  experts_per_token_share: 0.03125
  launch_floor_ms: 44.14
  graph_tokens: 512
front_end:
  serial_ms: 0.8444
  serial_per_token_ms: 0.002584
  delay_ms: 9.771
  per_token_ms: 0.004539
  per_running_ms: 0.1316
  jitter: 0.4379
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 131778
  attention_pairs: 33476653
error:
  method: each run left out
  runs: 11
  e2e: 0.0213
  tpot: 0.0213
  ttft: 0.0582
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- 'The fit misses the mean E2E of 8192x1024 at 4 by over 15%: a stall, a cache that was not as stated,
  or a limit that --command does not give.'
