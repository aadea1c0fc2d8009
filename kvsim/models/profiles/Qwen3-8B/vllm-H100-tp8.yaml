format: 1
source: fitted on 6 vllm bench serve runs of Scicom-AI-Enterprise-Organization/llm-benchmaq, on vLLM 0.19
engine:
  kind: vllm
  version: '0.19'
  model: Qwen3-8B
  gpu: H100
  flags:
    tensor_parallel_size: 8
    dtype: auto
    kv_cache_dtype: auto
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 2.955
  per_token_ms: 0.006071
  per_decode_token_ms: 0.01565
  small_batch_ms: 1.696
  hidden_ms: 0.3737
  per_context_token_ms: 6.83e-06
  per_attention_pair_ms: 1.3e-07
  all_experts_ms: 0.0
  launch_floor_ms: 21.74
  graph_tokens: 512
front_end:
  serial_ms: 2.394
  serial_per_token_ms: 0.002929
  delay_ms: 10.91
  per_token_ms: 0.006079
  per_running_ms: 0.2958
  jitter: 0.6461
range:
  step_tokens: 8192
  decoders: 50
  context_tokens: 210477
  attention_pairs: 16777216
error:
  method: held-out runs
  runs: 19
  throughput: 0.0332
  e2e: 0.0381
  tpot: 0.0428
  ttft: 0.0294
  ttft_p99: 0.0735
context_tokens: 40960
caveats:
- The measured server's flags were not recorded, and its version is inferred from the date.
