format: 1
source: fitted on 15 closed-loop runs of vllm 0.16.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.16.0
  model: Kimi-K2.5
  gpu: H200
  flags:
    tensor_parallel_size: 8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 8.455
  per_token_ms: 0.04585
  per_decode_token_ms: 0.05326
  small_batch_ms: 0.7679
  hidden_ms: 0.3469
  per_context_token_ms: 1.82e-05
  per_attention_pair_ms: 5.485e-07
  all_experts_ms: 18.72
  experts_per_token_share: 0.020833333333333332
  launch_floor_ms: 97.59
  graph_tokens: 512
front_end:
  serial_ms: 0.8609
  serial_per_token_ms: 0.002459
  delay_ms: 15.31
  per_token_ms: 0.005096
  per_running_ms: 0.1614
  jitter: 0.3343
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528686
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0088
  tpot: 0.0086
  ttft: 0.0203
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
