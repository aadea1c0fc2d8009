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
  step_ms: 8.447
  per_token_ms: 0.04621
  per_decode_token_ms: 0.05219
  small_batch_ms: 0.7735
  hidden_ms: 0.3385
  per_context_token_ms: 1.825e-05
  per_attention_pair_ms: 5.36e-07
  all_experts_ms: 18.71
  experts_per_token_share: 0.020833333333333332
  launch_floor_ms: 99.16
  graph_tokens: 512
front_end:
  serial_ms: 0.9061
  serial_per_token_ms: 0.002137
  delay_ms: 13.46
  per_token_ms: 0.005189
  per_running_ms: 0.1574
  jitter: 0.3682
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528686
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0092
  tpot: 0.009
  ttft: 0.0253
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
