format: 1
source: fitted on 18 closed-loop runs of vllm 0.15.1, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.15.1
  model: gpt-oss-120b
  gpu: B200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 2.454
  per_token_ms: 0.00705
  per_decode_token_ms: 0.009842
  small_batch_ms: 0.1011
  hidden_ms: 0.4185
  per_context_token_ms: 2.396e-06
  per_attention_pair_ms: 2.001e-07
  all_experts_ms: 7.919
  experts_per_token_share: 0.03125
  launch_floor_ms: 55.1
  graph_tokens: 2048
front_end:
  serial_ms: 0.8686
  serial_per_token_ms: 0.001206
  delay_ms: 18.45
  per_token_ms: 0.001664
  per_running_ms: 0.2147
  jitter: 0.382
range:
  step_tokens: 8192
  decoders: 128
  context_tokens: 1056021
  attention_pairs: 33509990
error:
  method: each run left out
  runs: 18
  e2e: 0.0289
  tpot: 0.0305
  ttft: 0.0244
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
