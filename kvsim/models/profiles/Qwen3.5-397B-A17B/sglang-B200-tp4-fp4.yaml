format: 1
source: fitted on 12 closed-loop runs of sglang nightly-dev-20260402-d7256eb6, from NVIDIA's aisimulate
  package (Apache-2.0), measured by InferenceX
engine:
  kind: sglang
  version: '0.5'
  model: Qwen3.5-397B-A17B-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    disable_radix_cache: true
cost:
  step_ms: 6.084
  per_token_ms: 0.01618
  per_decode_token_ms: 0.009067
  small_batch_ms: 0.6691
  hidden_ms: 0.7638
  per_context_token_ms: 1.281e-06
  per_attention_pair_ms: 9.294e-08
  all_experts_ms: 7.067
  experts_per_token_share: 0.01953125
  launch_floor_ms: 115.4
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 1.306
  serial_per_token_ms: 0.001529
  delay_ms: 130.7
  per_token_ms: 0.009727
  per_running_ms: 1.796
  jitter: 0.1809
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 1060587
  attention_pairs: 66813935
error:
  method: each run left out
  runs: 12
  e2e: 0.0279
  tpot: 0.0248
  ttft: 0.1067
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
