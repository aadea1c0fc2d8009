format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-FP8
  gpu: B200
  flags:
    tensor_parallel_size: 8
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 6.209
  per_token_ms: 0.023
  per_decode_token_ms: 0.05201
  small_batch_ms: 0.3931
  hidden_ms: 1.08
  per_context_token_ms: 3.818e-06
  per_attention_pair_ms: 2.64e-07
  all_experts_ms: 0.0
  launch_floor_ms: 73.38
  graph_tokens: 512
front_end:
  serial_ms: 0.779
  serial_per_token_ms: 0.00132
  delay_ms: 15.35
  per_token_ms: 0.002088
  per_running_ms: 0.3623
  jitter: 0.5025
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528748
  attention_pairs: 33509990
error:
  method: each run left out
  runs: 15
  e2e: 0.0171
  tpot: 0.0114
  ttft: 0.0775
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
