format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 15.78
  per_token_ms: 0.07193
  per_decode_token_ms: 0.04725
  small_batch_ms: 0.7923
  hidden_ms: 7.144
  per_context_token_ms: 2.497e-05
  per_attention_pair_ms: 2.238e-06
  all_experts_ms: 0.0
  launch_floor_ms: 57.42
  graph_tokens: 512
front_end:
  serial_ms: 0.8218
  serial_per_token_ms: 0.002892
  delay_ms: 5.748
  per_token_ms: 0.003958
  per_running_ms: 0.08433
  jitter: 0.3372
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0119
  tpot: 0.0121
  ttft: 0.0589
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
