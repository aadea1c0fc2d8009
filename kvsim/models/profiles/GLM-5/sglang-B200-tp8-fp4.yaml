format: 1
source: fitted on 10 closed-loop runs of sglang nightly-dev, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: '0.5'
  model: GLM-5-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    disable_radix_cache: true
cost:
  step_ms: 12.8
  per_token_ms: 0.06623
  per_decode_token_ms: 0.05083
  small_batch_ms: 1.269
  hidden_ms: 0.3004
  per_context_token_ms: 1.835e-06
  per_attention_pair_ms: 2.817e-07
  all_experts_ms: 8.941
  experts_per_token_share: 0.03125
  launch_floor_ms: 171.2
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.6232
  serial_per_token_ms: 0.002123
  delay_ms: 4.575
  per_token_ms: 0.004914
  per_running_ms: 0.1401
  jitter: 0.4452
range:
  step_tokens: 16384
  decoders: 64
  context_tokens: 528903
  attention_pairs: 66141336
error:
  method: each run left out
  runs: 10
  e2e: 0.0404
  tpot: 0.0409
  ttft: 0.05
context_tokens: 202752
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
