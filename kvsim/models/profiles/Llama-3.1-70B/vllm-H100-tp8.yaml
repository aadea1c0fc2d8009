format: 1
source: fitted on 6 vllm bench serve runs of Scicom-AI-Enterprise-Organization/llm-benchmaq, on vLLM 0.19
engine:
  kind: vllm
  version: '0.19'
  model: Llama-3.1-70B
  gpu: H100
  flags:
    tensor_parallel_size: 8
    dtype: auto
    kv_cache_dtype: auto
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 10.97
  per_token_ms: 0.039
  per_decode_token_ms: 0.09405
  small_batch_ms: 0.6496
  hidden_ms: 5.589
  per_context_token_ms: 1.611e-05
  per_attention_pair_ms: 5.707e-07
  all_experts_ms: 0.0
  launch_floor_ms: 31.55
  graph_tokens: 512
front_end:
  serial_ms: 1.345
  serial_per_token_ms: 0.002205
  delay_ms: 19.9
  per_token_ms: 0.0034
  per_running_ms: 0.06138
  jitter: 0.6799
range:
  step_tokens: 8192
  decoders: 50
  context_tokens: 210427
  attention_pairs: 16773120
error:
  method: held-out runs
  runs: 19
  throughput: 0.014
  e2e: 0.0145
  tpot: 0.037
  ttft: 0.0912
  ttft_p99: 0.0285
context_tokens: 131072
caveats:
- The measured server's flags were not recorded, and its version is inferred from the date.
