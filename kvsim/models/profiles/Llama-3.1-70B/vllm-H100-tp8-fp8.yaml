format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H100
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 8.495
  per_token_ms: 0.02866
  per_decode_token_ms: 0.02759
  small_batch_ms: 3.868
  hidden_ms: 2.032
  per_context_token_ms: 1.371e-05
  per_attention_pair_ms: 5.575e-07
  all_experts_ms: 0.0
  launch_floor_ms: 42.27
  graph_tokens: 512
front_end:
  serial_ms: 0.7511
  serial_per_token_ms: 0.001131
  delay_ms: 4.292
  per_token_ms: 0.001377
  per_running_ms: 0.07277
  jitter: 0.3643
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.026
  tpot: 0.0248
  ttft: 0.0271
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
