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
  per_token_ms: 0.04363
  per_decode_token_ms: 0.0508
  small_batch_ms: 2.908
  hidden_ms: 4.316
  per_context_token_ms: 3.153e-05
  per_attention_pair_ms: 1.152e-06
  all_experts_ms: 0.0
  launch_floor_ms: 43.32
  graph_tokens: 512
front_end:
  serial_ms: 0.7714
  serial_per_token_ms: 0.001461
  delay_ms: 3.775
  per_token_ms: 0.002072
  per_running_ms: 0.0999
  jitter: 0.3605
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.029
  tpot: 0.0286
  ttft: 0.0246
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
