format: 1
source: fitted on 4 inference-perf runs of kubernetes-sigs/inference-perf, on vLLM 0.11
engine:
  kind: vllm
  version: '0.11'
  model: Llama-3.1-8B
  gpu: H100
  flags:
    tensor_parallel_size: 1
    dtype: auto
    kv_cache_dtype: auto
    max_num_seqs: 128
    enable_prefix_caching: false
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 7.1
  per_token_ms: 0.01865
  per_decode_token_ms: 0.04268
  small_batch_ms: 0.3138
  hidden_ms: 2.576
  per_context_token_ms: 5.215e-05
  per_attention_pair_ms: 9.333e-07
  all_experts_ms: 0.0
  launch_floor_ms: 13.9
  graph_tokens: 256
front_end:
  serial_ms: 0.7947
  serial_per_token_ms: 0.002013
  delay_ms: 15.67
  per_token_ms: 0.004503
  per_running_ms: 0.03813
  jitter: 0.2742
range:
  step_tokens: 2158
  decoders: 128
  context_tokens: 32266
  attention_pairs: 209100
error:
  method: held-out runs
  runs: 3
  throughput: 0.0009
  e2e: 0.0129
  tpot: 0.0056
  ttft: 0.0436
  ttft_p99: 0.23
context_tokens: 131072
