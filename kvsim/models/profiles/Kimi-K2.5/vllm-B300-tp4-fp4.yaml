format: 1
source: fitted on 10 closed-loop runs of vllm 0.19.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.19.0
  model: Kimi-K2.5-NVFP4
  gpu: B300
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.266
  per_token_ms: 0.01538
  per_decode_token_ms: 0.009908
  small_batch_ms: 0.2966
  hidden_ms: 0.4594
  per_context_token_ms: 4.538e-06
  per_attention_pair_ms: 4.278e-07
  all_experts_ms: 18.43
  experts_per_token_share: 0.020833333333333332
  launch_floor_ms: 47.11
  graph_tokens: 512
front_end:
  serial_ms: 0.8094
  serial_per_token_ms: 0.002019
  delay_ms: 14.57
  per_token_ms: 0.003745
  per_running_ms: 0.4885
  jitter: 0.3599
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528685
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 10
  e2e: 0.0225
  tpot: 0.0267
  ttft: 0.0363
context_tokens: 262144
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
