format: 1
source: fitted on 6 guidellm runs of inference-sim/inference-sim, on vLLM 0.11
engine:
  kind: vllm
  version: '0.11'
  model: CodeLlama-34B
  gpu: H100
  kv_tokens: 40592
  flags:
    tensor_parallel_size: 1
    dtype: auto
    kv_cache_dtype: auto
    max_num_seqs: 256
    max_num_batched_tokens: 4096
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 25.7
  per_token_ms: 0.08751
  per_decode_token_ms: 0.08927
  small_batch_ms: 0.7371
  hidden_ms: 13.95
  per_context_token_ms: 9.154e-05
  per_attention_pair_ms: 2.753e-06
  all_experts_ms: 0.0
  launch_floor_ms: 27.8
  graph_tokens: 512
front_end:
  serial_ms: 0.7938
  serial_per_token_ms: 0.002036
  delay_ms: 7.384
  per_token_ms: 0.003619
  per_running_ms: 0.101
  jitter: 0.4098
range:
  step_tokens: 4096
  decoders: 8
  context_tokens: 40318
  attention_pairs: 17327601
error:
  method: held-out runs
  runs: 6
  throughput: 0.0002
  e2e: 0.0022
  tpot: 0.0021
  ttft: 0.0113
  ttft_p99: 0.0165
context_tokens: 16384
caveats:
- Times were taken inside the server, so they leave out HTTP and the network.
