format: 1
source: fitted on 94 steps of sglang.bench_one_batch of vikranth22446/llm_execution_time_predictor, on
  SGLang 0.4
engine:
  kind: sglang
  version: '0.4'
  model: Qwen3-4B
  gpu: A100-80GB
  flags:
    tensor_parallel_size: 1
    dtype: auto
    kv_cache_dtype: auto
    schedule_policy: fcfs
    radix_eviction_policy: lru
    swa_full_tokens_ratio: 0.8
    mamba_full_memory_ratio: 0.9
    mamba_ssm_dtype: float32
cost:
  step_ms: 7.496
  per_token_ms: 0.03136
  per_decode_token_ms: 0.02331
  small_batch_ms: 0.3873
  hidden_ms: 1.071
  per_context_token_ms: 8.863e-05
  per_attention_pair_ms: 2.571e-06
  all_experts_ms: 0.0
  launch_floor_ms: 12.14
  graph_tokens: 256
  prefill_graphs: false
front_end:
  serial_ms: 0.8
  serial_per_token_ms: 0.002
  delay_ms: 8.0
  per_token_ms: 0.004
  per_running_ms: 0.1
  jitter: 0.4
range:
  step_tokens: 65536
  decoders: 64
  context_tokens: 66048
  attention_pairs: 268451840
context_tokens: 40960
caveats:
- Only steps were timed, so the time outside them is a typical server's.
