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
cost:
  step_ms: 3.274
  per_token_ms: 0.009154
  per_decode_token_ms: 0.02099
  small_batch_ms: 0.3916
  hidden_ms: 0.04501
  per_context_token_ms: 9.811e-07
  per_attention_pair_ms: 6.542e-08
  all_experts_ms: 1.738
  experts_per_token_share: 0.03125
  launch_floor_ms: 43.9
  graph_tokens: 512
front_end:
  serial_ms: 0.8667
  serial_per_token_ms: 0.002552
  delay_ms: 9.116
  per_token_ms: 0.002148
  per_running_ms: 0.2149
  jitter: 0.451
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 480648
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 14
  e2e: 0.0068
  tpot: 0.0068
  ttft: 0.0644
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
