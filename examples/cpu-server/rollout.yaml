# Two servers, restarted in turn as they really were. Make profile.yaml first: see README.md.
workload:
  trace: rollout-light/trace.jsonl.xz
  block_size: 32
  arrivals: exact
  reuse_outputs: false
  ignore_eos: true
engine:
  profile: profile.yaml
  kv_tokens: 20480
  flags: {block_size: 32, max_num_seqs: 16, max_num_batched_tokens: 512}
fleet: {replicas: 2, router: session-modulo, startup_s: 20, spare_gpus: 0, drain_s: 600}
changes:
  - {at_s: 40, rollout: {max_surge: 0, max_unavailable: 1}}
