format: 1
source: fitted on 15 closed-loop runs of sglang 0.5.9, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.9
  model: DeepSeek-R1
  gpu: H200
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 7.612
  per_token_ms: 0.03096
  per_decode_token_ms: 0.02899
  small_batch_ms: 0.3583
  hidden_ms: 0.4183
  per_context_token_ms: 1.694e-05
  per_attention_pair_ms: 1.037e-06
  all_experts_ms: 17.05
  experts_per_token_share: 0.03125
  launch_floor_ms: 135.0
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.7629
  serial_per_token_ms: 0.001992
  delay_ms: 74.42
  per_token_ms: 0.003357
  per_running_ms: 0.1659
  jitter: 0.352
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528903
  attention_pairs: 33546492
error:
  method: each run left out
  runs: 15
  e2e: 0.0217
  tpot: 0.0209
  ttft: 0.0695
context_tokens: 163840
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
