format: 1
source: fitted on 10 closed-loop runs of sglang 0.5.10.post1, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.10.post1
  model: Qwen3.5-397B-A17B
  gpu: B300
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 5.423
  per_token_ms: 0.01073
  per_decode_token_ms: 0.008351
  small_batch_ms: 0.5319
  hidden_ms: 0.2145
  per_context_token_ms: 2.31e-06
  per_attention_pair_ms: 4.449e-08
  all_experts_ms: 12.48
  experts_per_token_share: 0.01953125
  launch_floor_ms: 41.05
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 1.161
  serial_per_token_ms: 0.006697
  delay_ms: 74.73
  per_token_ms: 0.003107
  per_running_ms: 4.923
  jitter: 0.4026
range:
  step_tokens: 16384
  decoders: 64
  context_tokens: 528903
  attention_pairs: 66812313
error:
  method: each run left out
  runs: 10
  e2e: 0.0193
  tpot: 0.0179
  ttft: 0.1081
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
