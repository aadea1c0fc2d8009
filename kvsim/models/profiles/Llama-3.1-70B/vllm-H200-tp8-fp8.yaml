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
  step_ms: 7.397
  per_token_ms: 0.02753
  per_decode_token_ms: 0.01707
  small_batch_ms: 3.374
  hidden_ms: 1.63
  per_context_token_ms: 9.151e-06
  per_attention_pair_ms: 5.235e-07
  all_experts_ms: 0.0
  launch_floor_ms: 42.75
  graph_tokens: 512
front_end:
  serial_ms: 0.7297
  serial_per_token_ms: 0.001244
  delay_ms: 10.38
  per_token_ms: 0.002212
  per_running_ms: 0.1266
  jitter: 0.4264
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528686
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0077
  tpot: 0.0096
  ttft: 0.0251
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
