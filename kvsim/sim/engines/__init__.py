"""The vLLM and SGLang schedulers."""
