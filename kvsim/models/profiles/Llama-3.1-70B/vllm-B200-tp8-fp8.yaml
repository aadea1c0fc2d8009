format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.198
  per_token_ms: 0.02296
  per_decode_token_ms: 0.05001
  small_batch_ms: 0.4056
  hidden_ms: 1.014
  per_context_token_ms: 3.969e-06
  per_attention_pair_ms: 2.744e-07
  all_experts_ms: 0.0
  launch_floor_ms: 73.74
  graph_tokens: 512
front_end:
  serial_ms: 0.8404
  serial_per_token_ms: 0.0009886
  delay_ms: 11.91
  per_token_ms: 0.00212
  per_running_ms: 0.504
  jitter: 0.3922
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528683
  attention_pairs: 33509990
error:
  method: each run left out
  runs: 15
  e2e: 0.021
  tpot: 0.0249
  ttft: 0.0971
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
