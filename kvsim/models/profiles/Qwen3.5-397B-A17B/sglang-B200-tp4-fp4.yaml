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
  step_ms: 6.072
  per_token_ms: 0.01562
  per_decode_token_ms: 0.008159
  small_batch_ms: 1.009
  hidden_ms: 0.209
  per_context_token_ms: 1.199e-06
  per_attention_pair_ms: 8.98e-08
  all_experts_ms: 7.067
  experts_per_token_share: 0.01953125
  launch_floor_ms: 94.88
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.4413
  serial_per_token_ms: 0.001758
  delay_ms: 167.4
  per_token_ms: 0.005105
  per_running_ms: 1.718
  jitter: 0.1242
range:
  step_tokens: 16384
  decoders: 128
  context_tokens: 1060587
  attention_pairs: 66597475
error:
  method: each run left out
  runs: 12
  e2e: 0.0326
  tpot: 0.0317
  ttft: 0.1074
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
