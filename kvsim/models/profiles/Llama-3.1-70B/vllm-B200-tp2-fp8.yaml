format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 10.12
  per_token_ms: 0.04609
  per_decode_token_ms: 0.04553
  small_batch_ms: 0.579
  hidden_ms: 2.614
  per_context_token_ms: 1.215e-05
  per_attention_pair_ms: 1.066e-06
  all_experts_ms: 0.0
  launch_floor_ms: 62.38
  graph_tokens: 512
front_end:
  serial_ms: 0.9507
  serial_per_token_ms: 0.001421
  delay_ms: 6.254
  per_token_ms: 0.002298
  per_running_ms: 0.1017
  jitter: 0.3814
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528622
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0062
  tpot: 0.0065
  ttft: 0.0413
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
