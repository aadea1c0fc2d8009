# Gemma keeps a window in most layers. Do my sessions hit as the logged KV capacity suggests?
#   kvsim run hybrid.yaml
#   kvsim run hybrid.yaml --set engine.flags.prefix_cache_retention_interval=None
#   kvsim run hybrid.yaml --set engine.flags.disable_hybrid_kv_cache_manager=true
workload:
  generate: {kind: chat, requests_per_s: 1, duration_s: 900}
engine: {kind: vllm, model: gemma-3-27b, gpu: H200}
fleet: {replicas: 1}
