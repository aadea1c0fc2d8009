format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B300
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 7.261
  per_token_ms: 0.01214
  per_decode_token_ms: 0.01899
  small_batch_ms: 0.2952
  hidden_ms: 0.2531
  per_context_token_ms: 9.215e-06
  per_attention_pair_ms: 5.654e-07
  all_experts_ms: 14.51
  experts_per_token_share: 0.03125
  launch_floor_ms: 94.74
  graph_tokens: 2048
front_end:
  serial_ms: 0.7323
  serial_per_token_ms: 0.002748
  delay_ms: 9.664
  per_token_ms: 0.006199
  per_running_ms: 0.8299
  jitter: 0.3449
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056166
  attention_pairs: 33547096
error:
  method: each run left out
  runs: 12
  e2e: 0.0294
  tpot: 0.0297
  ttft: 0.0355
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
