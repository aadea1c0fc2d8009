format: 1
source: fitted on 15 closed-loop runs of sglang 0.5.9, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.9
  model: DeepSeek-R1
  gpu: H200
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 7.617
  per_token_ms: 0.03123
  per_decode_token_ms: 0.03029
  small_batch_ms: 0.3215
  hidden_ms: 0.3955
  per_context_token_ms: 1.669e-05
  per_attention_pair_ms: 9.906e-07
  all_experts_ms: 17.05
  experts_per_token_share: 0.03125
  launch_floor_ms: 134.2
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.8923
  serial_per_token_ms: 0.001973
  delay_ms: 75.11
  per_token_ms: 0.003274
  per_running_ms: 0.1817
  jitter: 0.4227
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528903
  attention_pairs: 33550336
error:
  method: each run left out
  runs: 15
  e2e: 0.0219
  tpot: 0.0206
  ttft: 0.0547
context_tokens: 163840
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
