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
  step_ms: 8.409
  per_token_ms: 0.01408
  per_decode_token_ms: 0.01302
  small_batch_ms: 1.803
  hidden_ms: 0.1581
  per_context_token_ms: 3.025e-06
  per_attention_pair_ms: 1.042e-07
  all_experts_ms: 10.61
  experts_per_token_share: 0.01953125
  launch_floor_ms: 243.3
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.9209
  serial_per_token_ms: 0.00343
  delay_ms: 5.917
  per_token_ms: 0.01216
  per_running_ms: 0.0811
  jitter: 0.5475
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 480476
  attention_pairs: 33543039
error:
  method: each run left out
  runs: 12
  e2e: 0.0375
  tpot: 0.038
  ttft: 0.026
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
