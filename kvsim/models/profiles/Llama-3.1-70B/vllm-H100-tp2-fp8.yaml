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
  per_token_ms: 0.07606
  per_decode_token_ms: 0.06613
  small_batch_ms: 3.104
  hidden_ms: 14.33
  per_context_token_ms: 6.095e-05
  per_attention_pair_ms: 2.43e-06
  all_experts_ms: 0.0
  launch_floor_ms: 55.13
  graph_tokens: 512
front_end:
  serial_ms: 0.8008
  serial_per_token_ms: 0.00151
  delay_ms: 4.983
  per_token_ms: 0.002703
  per_running_ms: 0.1093
  jitter: 0.368
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 263842
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 13
  e2e: 0.008
  tpot: 0.0062
  ttft: 0.0521
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
