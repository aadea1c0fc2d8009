format: 1
source: fitted on 3 LMBench runs of llm-d/llm-d-benchmark, on vLLM 0.8
engine:
  kind: vllm
  version: '0.8'
  model: Llama-3.1-70B
  gpu: A100-80GB
  flags:
    tensor_parallel_size: 2
    dtype: auto
    kv_cache_dtype: auto
    max_model_len: 20000
    scheduling_policy: fcfs
    gpu_memory_utilization: 0.95
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 48.81
  per_token_ms: 0.2994
  per_decode_token_ms: 0.9758
  small_batch_ms: 1.785
  hidden_ms: 20.4
  per_context_token_ms: 0.0001094
  per_attention_pair_ms: 7.855e-06
  all_experts_ms: 0.0
  launch_floor_ms: 41.72
  graph_tokens: 512
front_end:
  serial_ms: 0.8149
  serial_per_token_ms: 0.002015
  delay_ms: 8.557
  per_token_ms: 0.004435
  per_running_ms: 0.1052
  jitter: 0.3538
range:
  step_tokens: 2048
  decoders: 31
  context_tokens: 41274
  attention_pairs: 2039765
error:
  method: held-out runs
  runs: 3
  throughput: 0.0226
  e2e: 0.0205
  tpot: 0.0681
  ttft: 0.1002
  ttft_p99: 0.1115
context_tokens: 131072
