format: 1
source: fitted on 12 closed-loop runs of sglang 0.5.10.post1, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.10.post1
  model: Qwen3.5-397B-A17B-FP8
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    disable_radix_cache: true
cost:
  step_ms: 7.452
  per_token_ms: 0.01716
  per_decode_token_ms: 0.009586
  small_batch_ms: 0.3359
  hidden_ms: 0.272
  per_context_token_ms: 1.25e-06
  per_attention_pair_ms: 9.265e-08
  all_experts_ms: 12.48
  experts_per_token_share: 0.01953125
  launch_floor_ms: 59.76
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.9422
  serial_per_token_ms: 0.001632
  delay_ms: 122.7
  per_token_ms: 0.002078
  per_running_ms: 0.2271
  jitter: 0.3534
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 1061235
  attention_pairs: 66750355
error:
  method: each run left out
  runs: 12
  e2e: 0.0172
  tpot: 0.0193
  ttft: 0.0545
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
