format: 1
source: fitted on 14 closed-loop runs of sglang nightly-dev-20260216-d3bae71e, from NVIDIA's aisimulate
  package (Apache-2.0), measured by InferenceX
engine:
  kind: sglang
  version: '0.5'
  model: Qwen3.5-397B-A17B
  gpu: B200
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 6.637
  per_token_ms: 0.01835
  per_decode_token_ms: 0.02102
  small_batch_ms: 1.217
  hidden_ms: 0.1533
  per_context_token_ms: 2.712e-06
  per_attention_pair_ms: 4.745e-08
  all_experts_ms: 12.57
  experts_per_token_share: 0.01953125
  launch_floor_ms: 124.2
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 2.916
  serial_per_token_ms: 0.01075
  delay_ms: 66.3
  per_token_ms: 0.003339
  per_running_ms: 4.126
  jitter: 0.2864
range:
  step_tokens: 16384
  decoders: 64
  context_tokens: 528903
  attention_pairs: 66113173
error:
  method: each run left out
  runs: 14
  e2e: 0.0292
  tpot: 0.03
  ttft: 0.1218
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
