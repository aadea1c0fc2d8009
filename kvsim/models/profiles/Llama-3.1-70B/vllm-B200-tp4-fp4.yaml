format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 7.138
  per_token_ms: 0.02464
  per_decode_token_ms: 0.03817
  small_batch_ms: 0.4565
  hidden_ms: 0.8734
  per_context_token_ms: 6.126e-06
  per_attention_pair_ms: 5.339e-07
  all_experts_ms: 0.0
  launch_floor_ms: 67.43
  graph_tokens: 512
front_end:
  serial_ms: 0.7885
  serial_per_token_ms: 0.0009995
  delay_ms: 4.194
  per_token_ms: 0.00223
  per_running_ms: 0.1055
  jitter: 0.4265
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528622
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.02
  tpot: 0.0183
  ttft: 0.0587
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
