format: 1
source: fitted on 10 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: gpt-oss-120b
  gpu: B200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 2.907
  per_token_ms: 0.005522
  per_decode_token_ms: 0.01714
  small_batch_ms: 0.4322
  hidden_ms: 0.02655
  per_context_token_ms: 3.492e-07
  per_attention_pair_ms: 2.965e-08
  all_experts_ms: 1.16
  experts_per_token_share: 0.03125
  launch_floor_ms: 43.9
  graph_tokens: 512
front_end:
  serial_ms: 0.9586
  serial_per_token_ms: 0.001177
  delay_ms: 9.282
  per_token_ms: 0.001983
  per_running_ms: 0.1403
  jitter: 0.4337
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528682
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 10
  e2e: 0.0103
  tpot: 0.0092
  ttft: 0.129
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- That server had larger CUDA graphs, so the launch floor is an estimate.
