format: 1
source: fitted on 6 vllm bench serve runs of Scicom-AI-Enterprise-Organization/llm-benchmaq, on vLLM 0.19
engine:
  kind: vllm
  version: '0.19'
  model: Qwen3-32B
  gpu: H100
  flags:
    tensor_parallel_size: 8
    dtype: auto
    kv_cache_dtype: auto
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 6.765
  per_token_ms: 0.01863
  per_decode_token_ms: 0.05157
  small_batch_ms: 0.748
  hidden_ms: 1.1
  per_context_token_ms: 1.167e-05
  per_attention_pair_ms: 4.718e-07
  all_experts_ms: 0.0
  launch_floor_ms: 31.95
  graph_tokens: 512
front_end:
  serial_ms: 3.706
  serial_per_token_ms: 0.001482
  delay_ms: 17.72
  per_token_ms: 0.00866
  per_running_ms: 0.162
  jitter: 0.552
range:
  step_tokens: 8192
  decoders: 50
  context_tokens: 210477
  attention_pairs: 16777216
error:
  method: held-out runs
  runs: 14
  throughput: 0.0121
  e2e: 0.0111
  tpot: 0.0277
  ttft: 0.0406
  ttft_p99: 0.0292
context_tokens: 40960
caveats:
- The measured server's flags were not recorded, and its version is inferred from the date.
