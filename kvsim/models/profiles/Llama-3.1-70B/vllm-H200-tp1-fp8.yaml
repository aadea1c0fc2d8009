format: 1
source: fitted on 13 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 20.07
  per_token_ms: 0.127
  per_decode_token_ms: 0.06941
  small_batch_ms: 3.712
  hidden_ms: 11.37
  per_context_token_ms: 8.245e-05
  per_attention_pair_ms: 4.103e-06
  all_experts_ms: 0.0
  launch_floor_ms: 55.64
  graph_tokens: 512
front_end:
  serial_ms: 0.8078
  serial_per_token_ms: 0.001963
  delay_ms: 8.247
  per_token_ms: 0.005248
  per_running_ms: 0.1253
  jitter: 0.4597
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 263842
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 13
  e2e: 0.0102
  tpot: 0.0117
  ttft: 0.0279
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
