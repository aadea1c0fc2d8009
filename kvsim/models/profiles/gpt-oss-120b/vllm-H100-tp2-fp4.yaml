format: 1
source: fitted on 15 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: gpt-oss-120b
  gpu: H100
  flags:
    tensor_parallel_size: 2
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 3.778
  per_token_ms: 0.02174
  per_decode_token_ms: 0.01789
  small_batch_ms: 0.2525
  hidden_ms: 0.3386
  per_context_token_ms: 5.508e-06
  per_attention_pair_ms: 2.55e-07
  all_experts_ms: 9.101
  experts_per_token_share: 0.03125
  launch_floor_ms: 45.98
  graph_tokens: 2048
front_end:
  serial_ms: 0.8039
  serial_per_token_ms: 0.001508
  delay_ms: 8.717
  per_token_ms: 0.002743
  per_running_ms: 0.3099
  jitter: 0.405
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528685
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0111
  tpot: 0.011
  ttft: 0.025
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
