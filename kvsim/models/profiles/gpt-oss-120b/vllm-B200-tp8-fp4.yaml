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
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 2.925
  per_token_ms: 0.004942
  per_decode_token_ms: 0.01819
  small_batch_ms: 0.4579
  hidden_ms: 0.0302
  per_context_token_ms: 3.466e-07
  per_attention_pair_ms: 3.098e-08
  all_experts_ms: 1.066
  experts_per_token_share: 0.03125
  launch_floor_ms: 44.13
  graph_tokens: 2048
front_end:
  serial_ms: 1.136
  serial_per_token_ms: 0.001165
  delay_ms: 8.692
  per_token_ms: 0.002336
  per_running_ms: 0.1883
  jitter: 0.4154
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528681
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 10
  e2e: 0.0163
  tpot: 0.0129
  ttft: 0.1255
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
