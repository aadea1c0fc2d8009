format: 1
source: fitted on 2 sglang.bench_serving runs of Scicom-AI-Enterprise-Organization/llm-benchmaq, on SGLang
  0.5.9
engine:
  kind: sglang
  version: 0.5.9
  model: Qwen3-8B
  gpu: H100
  kv_tokens: 3944182
  flags:
    dtype: auto
    kv_cache_dtype: auto
    tp_size: 8
    pp_size: 1
    chunked_prefill_size: 8192
    max_prefill_tokens: 16384
    context_length: 12000
    schedule_policy: fcfs
    schedule_conservativeness: 1.0
    radix_eviction_policy: lru
    cuda_graph_max_bs: 512
    mem_fraction_static: 0.9
    swa_full_tokens_ratio: 0.8
    mamba_full_memory_ratio: 0.9
    mamba_ssm_dtype: float32
cost:
  step_ms: 3.491
  per_token_ms: 0.006814
  per_decode_token_ms: 0.009678
  small_batch_ms: 0.305
  hidden_ms: 0.3838
  per_context_token_ms: 6.931e-06
  per_attention_pair_ms: 1.265e-07
  all_experts_ms: 0.0
  launch_floor_ms: 32.89
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 1.958
  serial_per_token_ms: 0.001756
  delay_ms: 13.81
  per_token_ms: 0.004176
  per_running_ms: 0.1
  jitter: 0.4332
range:
  step_tokens: 8192
  decoders: 99
  context_tokens: 384939
  attention_pairs: 48319906
error:
  method: held-out runs
  runs: 1
  throughput: 0.0362
  e2e: 0.0061
  tpot: 0.0399
  ttft: 0.0106
  ttft_p99: 0.0442
context_tokens: 40960
caveats:
- The benchmarks were bursts, so the time to first token at low load is uncertain.
