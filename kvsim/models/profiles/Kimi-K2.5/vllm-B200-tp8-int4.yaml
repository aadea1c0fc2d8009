format: 1
source: fitted on 15 closed-loop runs of vllm 0.15.1, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.15.1
  model: Kimi-K2.5
  gpu: B200
  flags:
    tensor_parallel_size: 8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 8.769
  per_token_ms: 0.03738
  per_decode_token_ms: 0.06726
  small_batch_ms: 0.7489
  hidden_ms: 0.2293
  per_context_token_ms: 1.329e-05
  per_attention_pair_ms: 2.658e-07
  all_experts_ms: 13.53
  experts_per_token_share: 0.020833333333333332
  launch_floor_ms: 84.22
  graph_tokens: 512
front_end:
  serial_ms: 0.7491
  serial_per_token_ms: 0.002575
  delay_ms: 10.26
  per_token_ms: 0.007135
  per_running_ms: 0.2392
  jitter: 0.3306
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528621
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0097
  tpot: 0.0098
  ttft: 0.0683
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
