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
  step_ms: 10.4
  per_token_ms: 0.02754
  per_decode_token_ms: 0.02168
  small_batch_ms: 0.3959
  hidden_ms: 0.1879
  per_context_token_ms: 1.59e-05
  per_attention_pair_ms: 7.072e-07
  all_experts_ms: 11.71
  experts_per_token_share: 0.03125
  launch_floor_ms: 59.34
  graph_tokens: 512
front_end:
  serial_ms: 0.7998
  serial_per_token_ms: 0.001841
  delay_ms: 6.023
  per_token_ms: 0.002992
  per_running_ms: 0.1365
  jitter: 0.395
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0145
  tpot: 0.0146
  ttft: 0.0304
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
