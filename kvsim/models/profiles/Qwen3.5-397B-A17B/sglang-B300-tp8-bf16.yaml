format: 1
source: fitted on 10 closed-loop runs of sglang 0.5.10.post1, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: sglang
  version: 0.5.10.post1
  model: Qwen3.5-397B-A17B
  gpu: B300
  flags:
    tensor_parallel_size: 8
    disable_radix_cache: true
cost:
  step_ms: 5.395
  per_token_ms: 0.01159
  per_decode_token_ms: 0.00769
  small_batch_ms: 0.3818
  hidden_ms: 0.2172
  per_context_token_ms: 2.18e-06
  per_attention_pair_ms: 4.366e-08
  all_experts_ms: 12.48
  experts_per_token_share: 0.01953125
  launch_floor_ms: 50.67
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 3.141
  serial_per_token_ms: 0.006538
  delay_ms: 62.16
  per_token_ms: 0.003012
  per_running_ms: 4.718
  jitter: 0.3018
range:
  step_tokens: 16384
  decoders: 64
  context_tokens: 528906
  attention_pairs: 66879745
error:
  method: each run left out
  runs: 10
  e2e: 0.0182
  tpot: 0.0168
  ttft: 0.0971
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
