format: 1
source: fitted on 18 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: MiniMax-M2.5
  gpu: H200
  flags:
    tensor_parallel_size: 8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.998
  per_token_ms: 0.01481
  per_decode_token_ms: 0.02564
  small_batch_ms: 0.3081
  hidden_ms: 0.06883
  per_context_token_ms: 9.169e-06
  per_attention_pair_ms: 3.414e-07
  all_experts_ms: 5.857
  experts_per_token_share: 0.03125
  launch_floor_ms: 72.74
  graph_tokens: 512
front_end:
  serial_ms: 0.8306
  serial_per_token_ms: 0.002196
  delay_ms: 6.248
  per_token_ms: 0.005631
  per_running_ms: 0.05137
  jitter: 0.4546
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056172
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 18
  e2e: 0.0098
  tpot: 0.0096
  ttft: 0.0416
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
