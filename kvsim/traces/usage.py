"""The token counts that APIs report, made disjoint.

OpenAI, LiteLLM and OpenTelemetry include cache reads and writes in the input count. Anthropic and
Bedrock leave them out. All but Gemini include reasoning in the output count.
"""

from dataclasses import dataclass

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.values import Json, a_count, an_object, first, objects

_READ = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN = ("cache_creation_input_tokens", "cacheWriteInputTokens")


@dataclass(frozen=True, slots=True)
class Usage:
    """No token is in two counts."""

    uncached: int = 0
    read: int = 0
    written_5m: int = 0
    written_1h: int = 0
    written_30m: int = 0
    written_12h: int = 0
    written_other: int = 0  # the usage does not say for how long
    output: int = 0  # without the reasoning
    reasoning: int = 0
    reports_cache: bool = False  # otherwise `read` is unknown, not zero
    compactions: tuple["Usage", ...] = ()  # billed besides; the provider ran them first

    @property
    def written(self) -> int:
        return self.written_5m + self.written_30m + self.written_long + self.written_other

    @property
    def written_long(self) -> int:
        return self.written_1h + self.written_12h

    @property
    def prompt(self) -> int:
        return self.uncached + self.read + self.written

    @property
    def generated(self) -> int:
        return self.output + self.reasoning


def read_usage(fields: Json) -> Usage | None:
    """From the `usage` of a response; None if it has no input count."""
    if "promptTokenCount" in fields:
        return _gemini_usage(fields)
    stated = a_count(fields, "prompt_tokens", "input_tokens", "inputTokens")
    if stated is None:
        return None
    details = an_object(first(fields, "prompt_tokens_details", "input_tokens_details"), "usage")
    read = a_count(details, "cached_tokens")
    if not read and first(fields, *_READ, "prompt_cache_hit_tokens") is not None:
        read = a_count(fields, *_READ, "prompt_cache_hit_tokens")
    written = a_count(details, "cache_write_tokens", "cache_creation_tokens", _WRITTEN[0])
    written = written or a_count(fields, *_WRITTEN) or 0
    by_ttl = _writes_by_ttl(fields, details)
    written = max(written, sum(by_ttl.values()))
    if details or fields.get("prompt_tokens") is not None:
        stated -= (read or 0) + written
        if stated < 0:
            raise InputError("its usage has more cached tokens than prompt tokens")

    generated = a_count(fields, "completion_tokens", "output_tokens", "outputTokens") or 0
    details = an_object(
        first(fields, "completion_tokens_details", "output_tokens_details"), "usage"
    )
    reasoning = min(generated, a_count(details, "reasoning_tokens", "thinking_tokens") or 0)
    steps = objects(fields.get("iterations"), "usage.iterations")
    compactions = [read_usage(step) for step in steps if step.get("type") == "compaction"]
    return Usage(
        uncached=stated,
        read=read or 0,
        written_5m=by_ttl["5m"],
        written_1h=by_ttl["1h"],
        written_30m=by_ttl["30m"],
        written_12h=by_ttl["12h"],
        written_other=written - sum(by_ttl.values()),
        output=generated - reasoning,
        reasoning=reasoning,
        reports_cache=read is not None,
        compactions=tuple(filter(None, compactions)),
    )


def _writes_by_ttl(fields: Json, details: Json) -> dict[str, int]:
    split = first(details, "cache_creation_token_details", "cache_write_tokens_details")
    split = an_object(fields.get("cache_creation") or split, "usage")
    listed = objects(fields.get("cacheDetails"), "usage.cacheDetails")
    return {
        ttl: a_count(split, f"ephemeral_{ttl}_input_tokens", f"ttl_{ttl}_tokens")
        or sum(a_count(each, "inputTokens") or 0 for each in listed if each.get("ttl") == ttl)
        for ttl in ("5m", "30m", "1h", "12h")
    }


def _gemini_usage(fields: Json) -> Usage | None:
    """It leaves out a count of 0. Thoughts and the prompts of tools are addends of its total."""

    def count(name: str) -> int:
        return a_count(fields, f"{name}TokenCount") or 0

    return read_usage(
        {
            "prompt_tokens": count("prompt") + count("toolUsePrompt"),
            _READ[0]: count("cachedContent"),
            "output_tokens": count("candidates") + count("thoughts"),
            "output_tokens_details": {"reasoning_tokens": count("thoughts")},
        }
    )


def span_usage(attributes: Json) -> Usage | None:
    """From the attributes of an OpenTelemetry span."""

    def count(*names: str) -> int | None:
        return a_count(attributes, *(f"gen_ai.usage.{name}" for name in names))

    stated = count("input_tokens", "prompt_tokens")
    read = count("cache_read.input_tokens", "cache_read_input_tokens")
    written = count(
        "cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens"
    )
    # Some exporters pass on Anthropic's count, which shows when the parts exceed it.
    is_whole = (stated or 0) >= (read or 0) + (written or 0)
    return read_usage(
        {
            "prompt_tokens" if is_whole else "input_tokens": stated,
            _READ[0]: read,
            _WRITTEN[0]: written,
            "output_tokens": count("output_tokens", "completion_tokens"),
            "output_tokens_details": {
                "reasoning_tokens": count("reasoning.output_tokens", "reasoning_tokens")
            },
        }
    )
