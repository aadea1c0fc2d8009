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
  step_ms: 7.132
  per_token_ms: 0.02483
  per_decode_token_ms: 0.03848
  small_batch_ms: 0.5032
  hidden_ms: 0.8638
  per_context_token_ms: 5.864e-06
  per_attention_pair_ms: 5.201e-07
  all_experts_ms: 0.0
  launch_floor_ms: 66.91
  graph_tokens: 512
front_end:
  serial_ms: 0.6212
  serial_per_token_ms: 0.0008505
  delay_ms: 4.143
  per_token_ms: 0.00163
  per_running_ms: 0.1976
  jitter: 0.3971
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528622
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.021
  tpot: 0.0198
  ttft: 0.0545
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
