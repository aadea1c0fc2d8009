format: 1
source: fitted on 12 closed-loop runs of sglang 0.5.10.post1, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.10.post1
  model: Qwen3.5-397B-A17B-NVFP4
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    disable_radix_cache: true
    ep_size: 2
cost:
  step_ms: 6.207
  per_token_ms: 0.02067
  per_decode_token_ms: 0.009689
  small_batch_ms: 3.685
  hidden_ms: 0.6378
  per_context_token_ms: 1.306e-06
  per_attention_pair_ms: 1.04e-07
  all_experts_ms: 7.021
  experts_per_token_share: 0.01953125
  launch_floor_ms: 103.4
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.5811
  serial_per_token_ms: 0.00316
  delay_ms: 18.03
  per_token_ms: 0.007858
  per_running_ms: 3.681
  jitter: 0.3183
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 1060587
  attention_pairs: 66750355
error:
  method: each run left out
  runs: 12
  e2e: 0.0283
  tpot: 0.0227
  ttft: 0.1229
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
