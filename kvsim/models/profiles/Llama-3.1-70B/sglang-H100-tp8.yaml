format: 1
source: fitted on 2 sglang.bench_serving runs of Scicom-AI-Enterprise-Organization/llm-benchmaq, on SGLang
  0.5.9
engine:
  kind: sglang
  version: 0.5.9
  model: Llama-3.1-70B
  gpu: H100
  kv_tokens: 1392213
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
  step_ms: 11.51
  per_token_ms: 0.03952
  per_decode_token_ms: 0.03721
  small_batch_ms: 0.9671
  hidden_ms: 3.497
  per_context_token_ms: 1.568e-05
  per_attention_pair_ms: 5.545e-07
  all_experts_ms: 0.0
  launch_floor_ms: 56.45
  graph_tokens: 512
  prefill_graphs: false
front_end:
  serial_ms: 0.7069
  serial_per_token_ms: 0.003786
  delay_ms: 14.54
  per_token_ms: 0.005631
  per_running_ms: 0.1
  jitter: 0.4126
range:
  step_tokens: 8192
  decoders: 99
  context_tokens: 384840
  attention_pairs: 48297362
error:
  method: held-out runs
  runs: 1
  throughput: 0.0129
  e2e: 0.0051
  tpot: 0.021
  ttft: 0.0242
  ttft_p99: 0.0058
context_tokens: 131072
caveats:
- The benchmarks were bursts, so the time to first token at low load is uncertain.
