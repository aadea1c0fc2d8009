format: 1
source: fitted on 14 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: gpt-oss-120b
  gpu: H200
  flags:
    tensor_parallel_size: 8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 3.28
  per_token_ms: 0.009113
  per_decode_token_ms: 0.02131
  small_batch_ms: 0.3067
  hidden_ms: 0.04773
  per_context_token_ms: 1.012e-06
  per_attention_pair_ms: 6.635e-08
  all_experts_ms: 1.801
  experts_per_token_share: 0.03125
  launch_floor_ms: 48.81
  graph_tokens: 2048
front_end:
  serial_ms: 0.875
  serial_per_token_ms: 0.00202
  delay_ms: 9.548
  per_token_ms: 0.002782
  per_running_ms: 0.2191
  jitter: 0.4192
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 480663
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 14
  e2e: 0.0068
  tpot: 0.0066
  ttft: 0.0671
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
