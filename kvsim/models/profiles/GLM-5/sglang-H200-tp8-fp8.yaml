format: 1
source: fitted on 13 closed-loop runs of sglang glm5-hopper, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: '0.5'
  model: GLM-5-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 15.4
  per_token_ms: 0.09351
  per_decode_token_ms: 0.06056
  small_batch_ms: 1.032
  hidden_ms: 0.3259
  per_context_token_ms: 3.164e-06
  per_attention_pair_ms: 5.861e-07
  all_experts_ms: 18.92
  experts_per_token_share: 0.03125
  launch_floor_ms: 191.4
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.8391
  serial_per_token_ms: 0.003314
  delay_ms: 20.35
  per_token_ms: 0.006881
  per_running_ms: 0.08122
  jitter: 0.4813
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 264240
  attention_pairs: 33543039
error:
  method: each run left out
  runs: 13
  e2e: 0.0277
  tpot: 0.0272
  ttft: 0.1341
context_tokens: 202752
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- 'The fit misses the mean E2E of 8192x1024 at 8 by over 15%: a stall, a cache that was not as stated,
  or a limit that --command does not give.'
