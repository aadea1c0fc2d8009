"""Logs in each API's shape, written from the same conversations, and a small real tokenizer."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.pre_tokenizers import Whitespace

WORDS = "the cache holds a prefix of each prompt and serves it again when traffic returns".split()  # noqa: SIM905
TEMPLATE = (
    "{% if tools %}<|start|>tools\n{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}<|end|>"
    "{% endif %}{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %} {{ call.function | tojson }}{% endfor %}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
START_S = 1_800_000_000


def save_tokenizer(folder, template=TEMPLATE):
    """Byte-pair merges are learnt until each of WORDS, and each role, is one token."""
    words = [list(word) for word in [*WORDS, "system", "user", "assistant"]]
    vocab, merges = dict.fromkeys(["?", *map(chr, range(33, 127))]), []
    while pairs := Counter(pair for word in words for pair in pairwise(word)):
        left, right = pairs.most_common(1)[0][0]
        merges.append((left, right))
        vocab[left + right] = None
        for word in words:
            for at in range(len(word)):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = [left + right]
    tokenizer = Tokenizer(BPE({t: n for n, t in enumerate(vocab)}, merges, unk_token="?"))
    tokenizer.pre_tokenizer = Whitespace()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return str(folder)


def text(random, tokens, first=None):
    return " ".join([first or random.choice(WORDS), *random.choices(WORDS, k=tokens - 1)])


def chat(system, turns):
    roles = ["user", "assistant"] * len(turns)
    pairs = zip(["system", *roles], [system, *turns], strict=False)
    return [{"role": role, "content": content} for role, content in pairs]


def date(at_s):
    return datetime.fromtimestamp(START_S + at_s, UTC).isoformat()


def openai(at_s, system, turns, answer, usage=None):
    choices = [{"message": {"role": "assistant", "content": answer}}]
    return {
        "request": {"model": "m", "messages": chat(system, turns)},
        "response": {"created": START_S + at_s, "choices": choices, "usage": usage},
    }


def bare(at_s, system, turns, answer):
    return {"timestamp": date(at_s), "model": "m", "messages": chat(system, turns)}


def anthropic(at_s, system, turns, answer):
    messages = chat(system, turns)[1:]
    marker = {"type": "ephemeral"}
    messages[-1]["content"] = [{"type": "text", "text": turns[-1], "cache_control": marker}]
    blocks = [{"type": "text", "text": system, "cache_control": {**marker, "ttl": "1h"}}]
    return {
        "time": date(at_s),
        "request": {"model": "m", "max_tokens": 99, "system": blocks, "messages": messages},
        "response": {"type": "message", "content": [{"type": "text", "text": answer}]},
    }


def responses(at_s, system, turns, answer):
    body = {"model": "m", "instructions": system, "input": turns[-1]}
    if len(turns) > 1:
        body["previous_response_id"] = turns[-2]
    part = {"type": "output_text", "text": answer}
    output = [{"type": "message", "role": "assistant", "content": [part]}]
    response = {"id": answer, "created_at": START_S + at_s, "output": output}
    return {"request": body, "response": response}


def aiperf(at_s, system, turns, answer):
    return {"timestamp": at_s * 1000, "messages": chat(system, turns), "output_length": 21}


def litellm(at_s, system, turns, answer, **more):
    pair = openai(at_s, system, turns, answer)
    return {
        "request_id": f"id{at_s}",
        "call_type": "acompletion",
        "startTime": date(at_s),
        "model": "m",
        "session_id": f"made-up-{at_s}",
        "status": "success",
        "cache_hit": "False",
        "prompt_tokens": 0,
        "completion_tokens": 0,
        "messages": "{}",
        "proxy_server_request": json.dumps(pair["request"]),
        "response": json.dumps(pair["response"]),
        **more,
    }


def span(at_s, system, turns, answer):
    def parts(content):
        return [{"type": "text", "content": content}]

    messages = [{"role": m["role"], "parts": parts(m["content"])} for m in chat(system, turns)[1:]]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.system_instructions": json.dumps(parts(system)),
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts(answer)}]),
    }
    return {"start_time": date(at_s), "attributes": attributes}


def otlp(at_s, *call):
    """Under a parent span that repeats it."""
    attributes = span(at_s, *call)["attributes"]
    own = {
        "traceId": str(at_s),
        "startTimeUnixNano": str((START_S + at_s) * 10**9),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }
    spans = [{**own, "spanId": "b", "parentSpanId": "a"}, {**own, "spanId": "a"}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
