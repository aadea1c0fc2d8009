# The light replay, as it was sent. Make profile.yaml first: see README.md.
workload:
  trace: light/trace.jsonl.xz
  block_size: 32
  arrivals: exact
  reuse_outputs: false
  ignore_eos: true
engine:
  profile: profile.yaml
  kv_tokens: 20480
  flags: {block_size: 32, max_num_seqs: 16, max_num_batched_tokens: 512}
