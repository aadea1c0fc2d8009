format: 1
source: fitted on 15 closed-loop runs of vllm of unstated version, from NVIDIA's aisimulate package (Apache-2.0),
  measured by InferenceX
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-70B-NVFP4
  gpu: B200
  flags:
    tensor_parallel_size: 1
    kv_cache_dtype: fp8
    enable_prefix_caching: false
    async_scheduling: true
cost:
  step_ms: 12.53
  per_token_ms: 0.0412
  per_decode_token_ms: 0.02396
  small_batch_ms: 0.6501
  hidden_ms: 4.236
  per_context_token_ms: 2.596e-05
  per_attention_pair_ms: 2.399e-06
  all_experts_ms: 0.0
  launch_floor_ms: 46.53
  graph_tokens: 512
front_end:
  serial_ms: 0.7052
  serial_per_token_ms: 0.002511
  delay_ms: 6.188
  per_token_ms: 0.002739
  per_running_ms: 0.07804
  jitter: 0.4254
range:
  step_tokens: 8192
  decoders: 64
  context_tokens: 528623
  attention_pairs: 33504430
error:
  method: each run left out
  runs: 15
  e2e: 0.0182
  tpot: 0.018
  ttft: 0.0462
context_tokens: 131072
caveats:
- This profile rests on the mean TTFT and TPOT of closed-loop runs with unknown flags, on a server tuned
  for benchmarks; tails and long prompts were not measured.
