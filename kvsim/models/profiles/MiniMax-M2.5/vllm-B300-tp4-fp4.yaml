format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5-NVFP4
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 5.185
  per_token_ms: 0.007881
  per_decode_token_ms: 0.01829
  small_batch_ms: 0.9283
  hidden_ms: 0.1411
  per_context_token_ms: 5.375e-06
  per_attention_pair_ms: 2.911e-07
  all_experts_ms: 4.574
  experts_per_token_share: 0.03125
  launch_floor_ms: 76.49
  graph_tokens: 2048
front_end:
  serial_ms: 1.028
  serial_per_token_ms: 0.00158
  delay_ms: 8.242
  per_token_ms: 0.002576
  per_running_ms: 0.3526
  jitter: 0.4613
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056167
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0257
  tpot: 0.0269
  ttft: 0.0613
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
