format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 2
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 9.109
  per_token_ms: 0.02995
  per_decode_token_ms: 0.01962
  small_batch_ms: 1.045
  hidden_ms: 1.801
  per_context_token_ms: 1.353e-05
  per_attention_pair_ms: 1.02e-06
  all_experts_ms: 0.0
  launch_floor_ms: 49.72
  graph_tokens: 512
front_end:
  serial_ms: 0.6878
  serial_per_token_ms: 0.001672
  delay_ms: 5.633
  per_token_ms: 0.00323
  per_running_ms: 0.1322
  jitter: 0.4606
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528622
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0147
  tpot: 0.0139
  ttft: 0.0536
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
