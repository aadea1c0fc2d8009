format: 1
source: fitted on 15 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: gpt-oss-120b
  gpu: H200
  flags:
    tensor_parallel_size: 2
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 3.64
  per_token_ms: 0.02126
  per_decode_token_ms: 0.02789
  small_batch_ms: 0.4738
  hidden_ms: 0.2134
  per_context_token_ms: 3.844e-06
  per_attention_pair_ms: 2.603e-07
  all_experts_ms: 8.07
  experts_per_token_share: 0.03125
  launch_floor_ms: 46.03
  graph_tokens: 2048
front_end:
  serial_ms: 0.8086
  serial_per_token_ms: 0.002219
  delay_ms: 12.6
  per_token_ms: 0.003397
  per_running_ms: 0.3797
  jitter: 0.4675
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528684
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0099
  tpot: 0.0098
  ttft: 0.0126
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
