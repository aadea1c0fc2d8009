format: 1
source: fitted on 15 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: gpt-oss-120b
  gpu: H200
  flags:
    tensor_parallel_size: 4
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 3.409
  per_token_ms: 0.01355
  per_decode_token_ms: 0.03309
  small_batch_ms: 0.3476
  hidden_ms: 0.09849
  per_context_token_ms: 1.922e-06
  per_attention_pair_ms: 1.34e-07
  all_experts_ms: 3.176
  experts_per_token_share: 0.03125
  launch_floor_ms: 47.62
  graph_tokens: 2048
front_end:
  serial_ms: 0.8845
  serial_per_token_ms: 0.001771
  delay_ms: 10.64
  per_token_ms: 0.002956
  per_running_ms: 0.2832
  jitter: 0.4857
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528683
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0083
  tpot: 0.0133
  ttft: 0.0353
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
