# The rules of hosted prompt caches, from the providers' documents as of `evidence`. Each entry
# changes those of `generic`, and then the first entry of `models` that matches changes it.
# `serves` recognises a model's provider, and `listed_as` is its name in genai-prices.
as_of: 2027-01-04
providers:
  generic:
    evidence: your own settings
    rules: {matches: breakpoints, min_tokens: 0, step_tokens: 1, max_breakpoints: 4, look_back: 20,
      automatic: end, implicit: false, ttl_s: 300, any_ttl: true, renews: true,
      upgrade_rewrites: false, readable: first-token, key_isolates: false, rented: false,
      write: 1, long_write: 1, read: 0.1}
  anthropic:
    evidence: November 2026
    serves: claude
    listed_as: anthropic
    rules: &claude {min_tokens: 1024, any_ttl: false, long_ttl_s: 3600, write: 1.25, long_write: 2}
    models:
      (fable|mythos)-5-1\b: {min_tokens: 512, read: 0.025}
      (opus|sonnet)-5-5\b: {min_tokens: 512, read: 0.05}
      (fable|mythos|opus)-5|haiku-5-5: {min_tokens: 512}
      opus-4-7|haiku-3-5|3-5-haiku: {min_tokens: 2048}
      opus-4-[56]|haiku-4-5: {min_tokens: 4096}
  openai:
    evidence: November 2026
    serves: gpt-(5-[6-9]\b|[6-9])
    listed_as: openai
    caveat: &overflow Above about 15 requests a minute on one prefix, OpenAI may send some to cold
      machines, which is not modelled.
    rules: {min_tokens: 1024, look_back: 21, implicit: true, any_ttl: false, ttl_s: 1800,
      long_ttl_s: 43200, upgrade_rewrites: true, key_isolates: true, write: 1.25, long_write: 2.5}
    models:
      gpt-6-1-(sol|terra): {read: 0.05}
  openai-earlier:
    evidence: November 2026
    serves: gpt-[345]|^o[134]\b
    listed_as: openai
    caveat: *overflow
    rules: {matches: prefix, min_tokens: 1024, step_tokens: 128, any_ttl: false, ttl_s: 1800,
      ttl_range_s: [300, 86400]}
    models:
      gpt-5-5\b: {min_tokens: 2048, step_tokens: 2048}
      gpt-4o: {read: 0.5}
      gpt-4-1\b: {read: 0.25}
  gemini:
    evidence: October 2026
    serves: gemini
    listed_as: google
    caveat: Gemini promises no hit and states no usual lifetime, so 5 minutes is ASSUMED.
    rules: {matches: prefix, min_tokens: 4096, any_ttl: false, ttl_range_s: [0, 86400]}
    models:
      gemini-2: {min_tokens: 2048}
      gemini-4: {read: 0.05}
  gemini-explicit:
    evidence: October 2026
    listed_as: google
    caveat: An object is ASSUMED to be made when a request finds none, and kept for its whole TTL.
    rules: {min_tokens: 4096, max_breakpoints: 1, look_back: 1, automatic: system, ttl_s: 3600,
      renews: false, readable: start, rented: true}
    models:
      gemini-2: {min_tokens: 2048}
    storage_hour: {gemini-2-5-pro: 4.5, gemini-3-8-flash$: 1.0}  # USD a million tokens
  deepseek:
    evidence: an undated guide, read in January 2027
    serves: deepseek
    listed_as: deepseek
    caveat: DeepSeek keeps entries for hours to days, with no promise, so 2 hours is ASSUMED.
    rules: {matches: units, any_ttl: false, ttl_s: 7200, ttl_range_s: [0, 259200], read: 0.033}
    models:
      flash: {read: 0.02}
  bedrock:
    evidence: November 2026, for Claude
    serves: anthropic-claude
    listed_as: aws
    like: anthropic
    rules: *claude
    models:
      opus-4-7: {min_tokens: 4096}
  alibaba:
    evidence: June 2026
    serves: qwen
    caveat: Alibaba promises no hit and states no lifetime, so 5 minutes is ASSUMED.
    rules: {matches: prefix, min_tokens: 256, any_ttl: false, ttl_range_s: [0, 86400], read: 0.2}
  alibaba-explicit:
    evidence: June 2026
    rules: {min_tokens: 1024, any_ttl: false, readable: finish, write: 1.25}
