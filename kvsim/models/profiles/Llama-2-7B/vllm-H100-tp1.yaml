format: 1
source: fitted on 6 guidellm runs of inference-sim/inference-sim, on vLLM 0.11
engine:
  kind: vllm
  version: '0.11'
  model: Llama-2-7B
  gpu: H100
  kv_tokens: 119008
  flags:
    tensor_parallel_size: 1
    dtype: auto
    kv_cache_dtype: auto
    max_num_seqs: 256
    max_num_batched_tokens: 4096
    scheduling_policy: fcfs
    mamba_ssm_cache_dtype: auto
cost:
  step_ms: 6.28
  per_token_ms: 0.01679
  per_decode_token_ms: 0.02413
  small_batch_ms: 0.4903
  hidden_ms: 2.177
  per_context_token_ms: 0.0001829
  per_attention_pair_ms: 9.248e-07
  all_experts_ms: 0.0
  launch_floor_ms: 24.36
  graph_tokens: 512
front_end:
  serial_ms: 0.6219
  serial_per_token_ms: 0.00107
  delay_ms: 3.076
  per_token_ms: 0.00132
  per_running_ms: 0.09626
  jitter: 0.4773
range:
  step_tokens: 4096
  decoders: 12
  context_tokens: 23626
  attention_pairs: 6126750
error:
  method: held-out runs
  runs: 6
  throughput: 0.0004
  e2e: 0.0019
  tpot: 0.0016
  ttft: 0.108
  ttft_p99: 0.0516
context_tokens: 4096
caveats:
- Times were taken inside the server, so they leave out HTTP and the network.
