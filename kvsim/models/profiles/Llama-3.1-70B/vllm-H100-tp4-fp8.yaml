format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H100
  flags:
    tensor_parallel_size: 4
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 10.89
  per_token_ms: 0.04376
  per_decode_token_ms: 0.04761
  small_batch_ms: 3.005
  hidden_ms: 3.795
  per_context_token_ms: 3.117e-05
  per_attention_pair_ms: 1.172e-06
  all_experts_ms: 0.0
  launch_floor_ms: 41.49
  graph_tokens: 512
front_end:
  serial_ms: 0.7843
  serial_per_token_ms: 0.001324
  delay_ms: 4.16
  per_token_ms: 0.002019
  per_running_ms: 0.09514
  jitter: 0.3632
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33506599
error:
  method: each run left out
  runs: 15
  e2e: 0.0291
  tpot: 0.0308
  ttft: 0.0314
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
