format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 12.98
  per_token_ms: 0.07277
  per_decode_token_ms: 0.03462
  small_batch_ms: 3.13
  hidden_ms: 7.316
  per_context_token_ms: 3.681e-05
  per_attention_pair_ms: 2.173e-06
  all_experts_ms: 0.0
  launch_floor_ms: 55.93
  graph_tokens: 512
front_end:
  serial_ms: 0.8246
  serial_per_token_ms: 0.001776
  delay_ms: 8.66
  per_token_ms: 0.003434
  per_running_ms: 0.1445
  jitter: 0.4683
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528687
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0191
  tpot: 0.0192
  ttft: 0.0181
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
