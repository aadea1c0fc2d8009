format: 1
source: fitted on 18 closed-loop runs of vllm 0.15.1, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.15.1
  model: gpt-oss-120b
  gpu: B200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 2.449
  per_token_ms: 0.009438
  per_decode_token_ms: 0.009133
  small_batch_ms: 0.1042
  hidden_ms: 0.4184
  per_context_token_ms: 2.396e-06
  per_attention_pair_ms: 2.147e-07
  all_experts_ms: 7.919
  experts_per_token_share: 0.03125
  launch_floor_ms: 43.9
  graph_tokens: 512
front_end:
  serial_ms: 0.7865
  serial_per_token_ms: 0.001579
  delay_ms: 15.88
  per_token_ms: 0.001621
  per_running_ms: 0.209
  jitter: 0.4678
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056149
  attention_pairs: 33509990
error:
  method: each run left out
  runs: 18
  e2e: 0.0204
  tpot: 0.0204
  ttft: 0.086
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
