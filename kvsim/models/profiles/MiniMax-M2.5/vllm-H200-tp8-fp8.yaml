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
  step_ms: 6.994
  per_token_ms: 0.01478
  per_decode_token_ms: 0.02504
  small_batch_ms: 0.3181
  hidden_ms: 0.06393
  per_context_token_ms: 9.223e-06
  per_attention_pair_ms: 3.455e-07
  all_experts_ms: 5.857
  experts_per_token_share: 0.03125
  launch_floor_ms: 73.19
  graph_tokens: 512
front_end:
  serial_ms: 0.6264
  serial_per_token_ms: 0.002935
  delay_ms: 5.73
  per_token_ms: 0.005082
  per_running_ms: 0.04823
  jitter: 0.4034
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056172
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 18
  e2e: 0.0098
  tpot: 0.0094
  ttft: 0.0376
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
