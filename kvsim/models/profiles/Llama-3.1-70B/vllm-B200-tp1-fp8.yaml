format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 15.77
  per_token_ms: 0.0718
  per_decode_token_ms: 0.04632
  small_batch_ms: 0.819
  hidden_ms: 7.209
  per_context_token_ms: 2.499e-05
  per_attention_pair_ms: 2.274e-06
  all_experts_ms: 0.0
  launch_floor_ms: 55.74
  graph_tokens: 512
front_end:
  serial_ms: 0.8232
  serial_per_token_ms: 0.002218
  delay_ms: 5.397
  per_token_ms: 0.004293
  per_running_ms: 0.09639
  jitter: 0.3724
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0116
  tpot: 0.012
  ttft: 0.0586
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
