format: 1
source: fitted on 18 closed-loop runs of vllm 0.15.1, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.15.1
  model: gpt-oss-120b
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 2.9
  per_token_ms: 0.005127
  per_decode_token_ms: 0.01089
  small_batch_ms: 0.155
  hidden_ms: 0.2467
  per_context_token_ms: 1.299e-06
  per_attention_pair_ms: 1.093e-07
  all_experts_ms: 3.959
  experts_per_token_share: 0.03125
  launch_floor_ms: 40.14
  graph_tokens: 2048
front_end:
  serial_ms: 2.031
  serial_per_token_ms: 0.001793
  delay_ms: 14.67
  per_token_ms: 0.001328
  per_running_ms: 0.1341
  jitter: 0.5001
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056161
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 18
  e2e: 0.0544
  tpot: 0.0565
  ttft: 0.1326
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- 'The fit misses the mean E2E of 1024x8192 at 16 by over 15%: a stall, a cache that was not as stated,
  or a limit that --command does not give.'
