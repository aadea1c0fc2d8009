format: 1
source: fitted on 15 closed-loop runs of vllm 0.18.0, from NVIDIA's aisimulate package (Apache-2.0), measured
  by InferenceX
engine:
  kind: vllm
  version: 0.18.0
  model: gpt-oss-120b
  gpu: H100
  flags:
    tensor_parallel_size: 4
    enable_prefix_caching: false
    async_scheduling: true
    max_cudagraph_capture_size: 2048
cost:
  step_ms: 3.311
  per_token_ms: 0.01316
  per_decode_token_ms: 0.01351
  small_batch_ms: 0.4068
  hidden_ms: 0.1357
  per_context_token_ms: 2.754e-06
  per_attention_pair_ms: 1.277e-07
  all_experts_ms: 4.968
  experts_per_token_share: 0.03125
  launch_floor_ms: 42.48
  graph_tokens: 2048
front_end:
  serial_ms: 0.8366
  serial_per_token_ms: 0.0021
  delay_ms: 8.21
  per_token_ms: 0.002917
  per_running_ms: 0.3273
  jitter: 0.4686
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528619
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0146
  tpot: 0.0144
  ttft: 0.0557
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
- 'The fit misses the mean E2E of 1024x1024 at 32, 1024x8192 at 16 by over 15%: a stall, a cache that
  was not as stated, or a limit that --command does not give.'
