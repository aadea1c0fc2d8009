format: 1
source: fitted on 12 closed-loop runs of sglang 0.5.9, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.9
  model: Qwen3.5-397B-A17B-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    disable_radix_cache: true
    ep_size: 8
cost:
  step_ms: 8.42
  per_token_ms: 0.01474
  per_decode_token_ms: 0.0186
  small_batch_ms: 1.734
  hidden_ms: 0.1272
  per_context_token_ms: 2.866e-06
  per_attention_pair_ms: 1.058e-07
  all_experts_ms: 10.46
  experts_per_token_share: 0.01953125
  launch_floor_ms: 241.9
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.8028
  serial_per_token_ms: 0.001635
  delay_ms: 5.614
  per_token_ms: 0.01469
  per_running_ms: 0.04791
  jitter: 0.5862
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 480476
  attention_pairs: 33541365
error:
  method: each run left out
  runs: 12
  e2e: 0.0371
  tpot: 0.0373
  ttft: 0.0212
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
