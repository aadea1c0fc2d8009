format: 1
source: fitted on 13 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H100
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 16.41
  per_token_ms: 0.07586
  per_decode_token_ms: 0.06652
  small_batch_ms: 3.124
  hidden_ms: 14.2
  per_context_token_ms: 6.084e-05
  per_attention_pair_ms: 2.482e-06
  all_experts_ms: 0.0
  launch_floor_ms: 55.17
  graph_tokens: 512
front_end:
  serial_ms: 0.7812
  serial_per_token_ms: 0.001392
  delay_ms: 4.91
  per_token_ms: 0.002681
  per_running_ms: 0.1031
  jitter: 0.3923
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 263842
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 13
  e2e: 0.0086
  tpot: 0.0075
  ttft: 0.0514
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
