format: 1
source: fitted on 11 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 7.252
  per_token_ms: 0.01146
  per_decode_token_ms: 0.01971
  small_batch_ms: 0.2717
  hidden_ms: 0.2599
  per_context_token_ms: 8.253e-06
  per_attention_pair_ms: 5.496e-07
  all_experts_ms: 14.6
  experts_per_token_share: 0.03125
  launch_floor_ms: 94.83
  graph_tokens: 2048
front_end:
  serial_ms: 1.062
  serial_per_token_ms: 0.002203
  delay_ms: 10.73
  per_token_ms: 0.01092
  per_running_ms: 1.022
  jitter: 0.3992
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 528682
  attention_pairs: 33547015
error:
  method: each run left out
  runs: 11
  e2e: 0.0251
  tpot: 0.0248
  ttft: 0.0338
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
