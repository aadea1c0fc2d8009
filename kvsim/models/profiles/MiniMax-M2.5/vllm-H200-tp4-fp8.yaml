format: 1
source: fitted on 15 closed-loop runs of vllm 0.16.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.16.0
  model: MiniMax-M2.5
  gpu: H200
  flags:
    tensor_parallel_size: 4
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 10.41
  per_token_ms: 0.0277
  per_decode_token_ms: 0.02282
  small_batch_ms: 0.4055
  hidden_ms: 0.1878
  per_context_token_ms: 1.565e-05
  per_attention_pair_ms: 6.708e-07
  all_experts_ms: 11.71
  experts_per_token_share: 0.03125
  launch_floor_ms: 57.39
  graph_tokens: 512
front_end:
  serial_ms: 0.7692
  serial_per_token_ms: 0.001694
  delay_ms: 6.779
  per_token_ms: 0.003195
  per_running_ms: 0.1602
  jitter: 0.4348
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0142
  tpot: 0.0143
  ttft: 0.0244
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
