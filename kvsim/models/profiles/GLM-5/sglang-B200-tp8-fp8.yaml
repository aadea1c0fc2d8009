format: 1
source: fitted on 16 closed-loop runs of sglang nightly-dev, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: '0.5'
  model: GLM-5-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    disable_radix_cache: true
cost:
  step_ms: 15.76
  per_token_ms: 0.04583
  per_decode_token_ms: 0.02
  small_batch_ms: 0.6279
  hidden_ms: 0.2323
  per_context_token_ms: 1.774e-06
  per_attention_pair_ms: 2.537e-07
  all_experts_ms: 11.78
  experts_per_token_share: 0.03125
  launch_floor_ms: 145.2
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.6419
  serial_per_token_ms: 0.002854
  delay_ms: 11.59
  per_token_ms: 0.01638
  per_running_ms: 0.0661
  jitter: 0.4787
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 528903
  attention_pairs: 66141336
error:
  method: each run left out
  runs: 16
  e2e: 0.0214
  tpot: 0.0217
  ttft: 0.0911
context_tokens: 202752
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
