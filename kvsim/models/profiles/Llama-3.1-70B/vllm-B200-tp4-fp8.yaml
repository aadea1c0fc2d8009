format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 7.635
  per_token_ms: 0.02978
  per_decode_token_ms: 0.03207
  small_batch_ms: 0.4315
  hidden_ms: 1.24
  per_context_token_ms: 6.521e-06
  per_attention_pair_ms: 5.434e-07
  all_experts_ms: 0.0
  launch_floor_ms: 83.8
  graph_tokens: 512
front_end:
  serial_ms: 1.02
  serial_per_token_ms: 0.001626
  delay_ms: 8.107
  per_token_ms: 0.002494
  per_running_ms: 0.06326
  jitter: 0.4702
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528685
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0198
  tpot: 0.0178
  ttft: 0.0528
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
