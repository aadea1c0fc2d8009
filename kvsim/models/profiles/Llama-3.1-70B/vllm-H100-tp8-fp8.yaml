format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: H100
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 8.489
  per_token_ms: 0.02856
  per_decode_token_ms: 0.02757
  small_batch_ms: 3.918
  hidden_ms: 2.035
  per_context_token_ms: 1.362e-05
  per_attention_pair_ms: 5.804e-07
  all_experts_ms: 0.0
  launch_floor_ms: 41.72
  graph_tokens: 512
front_end:
  serial_ms: 0.769
  serial_per_token_ms: 0.00109
  delay_ms: 4.607
  per_token_ms: 0.001532
  per_running_ms: 0.07071
  jitter: 0.369
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.026
  tpot: 0.0248
  ttft: 0.0317
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
