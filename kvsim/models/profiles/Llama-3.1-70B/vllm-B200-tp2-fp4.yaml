format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 9.107
  per_token_ms: 0.03006
  per_decode_token_ms: 0.02071
  small_batch_ms: 1.086
  hidden_ms: 1.772
  per_context_token_ms: 1.33e-05
  per_attention_pair_ms: 1.022e-06
  all_experts_ms: 0.0
  launch_floor_ms: 49.17
  graph_tokens: 512
front_end:
  serial_ms: 0.6957
  serial_per_token_ms: 0.001429
  delay_ms: 6.977
  per_token_ms: 0.00318
  per_running_ms: 0.09756
  jitter: 0.5026
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528686
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0149
  tpot: 0.0141
  ttft: 0.0506
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
