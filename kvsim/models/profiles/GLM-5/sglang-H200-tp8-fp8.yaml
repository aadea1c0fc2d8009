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
  step_ms: 15.42
  per_token_ms: 0.09422
  per_decode_token_ms: 0.06253
  small_batch_ms: 0.8831
  hidden_ms: 0.3299
  per_context_token_ms: 3.116e-06
  per_attention_pair_ms: 5.808e-07
  all_experts_ms: 18.89
  experts_per_token_share: 0.03125
  launch_floor_ms: 192.0
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.8657
  serial_per_token_ms: 0.002237
  delay_ms: 17.23
  per_token_ms: 0.00682
  per_running_ms: 0.0817
  jitter: 0.4389
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 264240
  attention_pairs: 33541365
error:
  method: each run left out
  runs: 13
  e2e: 0.0254
  tpot: 0.0254
  ttft: 0.1431
context_tokens: 202752
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- 'The fit misses the mean E2E of 8192x1024 at 8 by over 15%: a stall, a cache that was not as stated,
  or a limit that --command does not give.'
