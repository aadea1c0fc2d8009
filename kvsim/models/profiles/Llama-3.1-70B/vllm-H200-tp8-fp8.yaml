format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 7.393
  per_token_ms: 0.02731
  per_decode_token_ms: 0.01724
  small_batch_ms: 3.44
  hidden_ms: 1.637
  per_context_token_ms: 9.062e-06
  per_attention_pair_ms: 5.426e-07
  all_experts_ms: 0.0
  launch_floor_ms: 41.13
  graph_tokens: 512
front_end:
  serial_ms: 0.8134
  serial_per_token_ms: 0.001446
  delay_ms: 12.21
  per_token_ms: 0.002116
  per_running_ms: 0.1524
  jitter: 0.4195
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528686
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0114
  tpot: 0.0133
  ttft: 0.0221
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
