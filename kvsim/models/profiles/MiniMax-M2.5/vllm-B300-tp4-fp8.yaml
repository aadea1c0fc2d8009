format: 1
source: fitted on 12 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: MiniMax-M2.5
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 6.772
  per_token_ms: 0.008556
  per_decode_token_ms: 0.009141
  small_batch_ms: 0.2513
  hidden_ms: 0.1103
  per_context_token_ms: 5.582e-06
  per_attention_pair_ms: 2.781e-07
  all_experts_ms: 7.255
  experts_per_token_share: 0.03125
  launch_floor_ms: 117.2
  graph_tokens: 2048
front_end:
  serial_ms: 1.046
  serial_per_token_ms: 0.001382
  delay_ms: 7.244
  per_token_ms: 0.001836
  per_running_ms: 0.2085
  jitter: 0.3879
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056172
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 12
  e2e: 0.0185
  tpot: 0.02
  ttft: 0.0382
context_tokens: 196608
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
