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
cost:
  step_ms: 5.476
  per_token_ms: 0.01481
  per_decode_token_ms: 0.007944
  small_batch_ms: 0.6689
  hidden_ms: 0.4465
  per_context_token_ms: 1.136e-06
  per_attention_pair_ms: 9.139e-08
  all_experts_ms: 7.021
  experts_per_token_share: 0.01953125
  launch_floor_ms: 70.76
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 1.407
  serial_per_token_ms: 0.003398
  delay_ms: 68.81
  per_token_ms: 0.002472
  per_running_ms: 2.282
  jitter: 0.2095
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 1060587
  attention_pairs: 66821264
error:
  method: each run left out
  runs: 12
  e2e: 0.0216
  tpot: 0.0207
  ttft: 0.1484
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
