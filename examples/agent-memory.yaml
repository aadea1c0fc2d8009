# What does this prompt change cost? An agent of 25 steps rewrites the memory in its system prompt at each one.
# The first command moves the memory; the second gates a longer set of tools. The prices are made up.
#   kvsim layout agent-memory.yaml
#   kvsim layout agent-memory.yaml --change workload.generate.prompt.0.tokens=9000 --max-increase 1  # exits 1
workload:
  generate:
    sessions: 1
    turns: 25
    fixed_turns: true
    think_s: 10
    think_cv: 0
    output_tokens: 200
    length_cv: 0
    prompt:
      - {name: tools, tokens: 6000, part: tools, owner: platform, version: v12}
      - {name: instructions, tokens: 2000, part: system, owner: agents, version: v3}
      - {name: memory, tokens: 500, scope: session, every_turns: 1, owner: agents}
      - {name: history, scope: history}
      - {name: step, tokens: 800, scope: request}
provider:
  name: anthropic
  breakpoints: [instructions, step]
  prices: {input: 3, output: 15, currency: USD}
