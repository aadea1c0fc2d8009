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
cost:
  step_ms: 3.65
  per_token_ms: 0.02133
  per_decode_token_ms: 0.02881
  small_batch_ms: 0.4468
  hidden_ms: 0.1904
  per_context_token_ms: 3.844e-06
  per_attention_pair_ms: 2.565e-07
  all_experts_ms: 7.989
  experts_per_token_share: 0.03125
  launch_floor_ms: 43.9
  graph_tokens: 512
front_end:
  serial_ms: 0.9047
  serial_per_token_ms: 0.002932
  delay_ms: 11.99
  per_token_ms: 0.002849
  per_running_ms: 0.3758
  jitter: 0.424
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528620
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0105
  tpot: 0.0097
  ttft: 0.0105
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
