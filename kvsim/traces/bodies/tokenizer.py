"""A model's tokenizer and chat template, applied as `transformers` applies them."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Final, NoReturn

from jinja2 import TemplateSyntaxError
from jinja2.ext import loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.layout import BYTES_PER_TOKEN, End, Layout, Text, packed
from kvsim.traces.bodies.messages import PLAIN, TOOLS, Message
from kvsim.traces.bodies.values import Json, to_json
from kvsim.traces.sources import open_text

_KEY: Final = "workload.tokenizer"
_HUB_NAME: Final = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)")
_FILES: Final = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
_TODAY: Final = datetime(2026, 1, 1)  # some templates print the date; results must not vary with it
_TRAINING_TAGS: Final = re.compile(r"(?<=\{%)([-+]?\s*(?:end)?)generation(?=\s*-?%\})")
_START: Final = "\ufdd2"  # stands for the token that some tokenizers put before a plain prompt
_PIECES_AHEAD: Final = 16


class Tokenized(Layout):
    """The unit is a token. Text is cut before special tokens, which never merge with others."""

    width = BYTES_PER_TOKEN

    def __init__(self, name: str, media_tokens: int) -> None:
        super().__init__(media_tokens)
        path = _find(name)
        try:
            self._tokenizer = Tokenizer.from_file(path).compile()
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load {path} ({type(error).__name__})", key=_KEY) from None
        config = _config(path.parent)
        self._specials = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in config.items()
            if key.endswith("_token") and isinstance(value, str | dict)
        }
        self._source = _template_source(path.parent, config)
        try:
            self._template = _environment().from_string(self._source)
        except TemplateSyntaxError as error:
            cause = f"line {error.lineno} of the chat template: {error.message}"
            raise InputError(cause, key=_KEY) from None
        cuts = [
            re.escape(token.content)
            for token in self._tokenizer.added_tokens.values()
            if token.content in self._source or token.content in self._specials.values()
            if not (
                token.lstrip or token.single_word or token.normalized or token.content.isspace()
            )
        ]
        self._special = re.compile("|".join(sorted(cuts, key=len, reverse=True)) or "(?!)")
        self._fields: dict[Message, Any] = {}
        self._start = packed(self._tokenizer.encode("", padding=None).ids[:1])

    def prompt(self, messages: list[Message]) -> Text:
        if messages[-1].role == PLAIN:
            return Text([_START, messages[-1].text], [End(len(messages) - 1, 1)])
        if not self._source:
            self._note("The tokenizer has no chat template, so each message gets a plain header")
            return super().prompt(messages)
        pieces = self._cut(self._render(messages, True))
        return Text(pieces, sorted(self._ends(messages, pieces), key=_position))

    def answer(self, messages: list[Message], prompt: Text, answer: Message) -> list[str]:
        if self._source and messages[-1].role != PLAIN:
            whole, before = self._render([*messages, answer], False), "".join(prompt.pieces)
            if whole.startswith(before) and answer.reasoning.strip() in whole[len(before) :]:
                # The model stops at its end-of-turn token; the template adds the line break.
                return self._cut(whole[len(before) :].rstrip("\n"))
        return super().answer(messages, prompt, answer)

    def _encode_text(self, text: str) -> bytes:
        if text == _START:
            return self._start
        text = text.encode(errors="replace").decode()  # logs hold halves of surrogate pairs
        tokens = self._tokenizer.encode(
            text, add_special_tokens=False, padding=None, truncation=None
        )
        return packed(tokens.ids)

    def _cut(self, text: str) -> list[str]:
        starts = [0, *(match.start() for match in self._special.finditer(text, 1)), len(text)]
        return [text[starts[index] : starts[index + 1]] for index in range(len(starts) - 1)]

    def _render(self, messages: list[Message], for_answer: bool) -> str:
        tools = None
        if messages[0].role == TOOLS and "tools" in self._source:
            tools, messages = self._as_fields(messages[0]), messages[1:]
        elif messages[0].role == TOOLS:
            self._note("The chat template has no place for tools, so they open the system prompt")
            count = 2 if len(messages) > 1 and messages[1].role == "system" else 1
            text = "\n".join(message.text for message in messages[:count])
            messages = [Message("system", text), *messages[count:]]
        fields = [self._as_fields(message) for message in messages]
        try:
            return self._template.render(
                messages=fields, tools=tools, add_generation_prompt=for_answer, **self._specials
            )
        except Exception as error:  # a template can raise anything, and quote the prompt in it
            cause = f"the chat template of {_KEY} fails on its messages ({type(error).__name__})"
            raise InputError(f"{cause}; does it allow their roles and order?") from None

    def _as_fields(self, message: Message) -> Any:
        fields = self._fields.get(message)
        if fields is None:
            if message.role == TOOLS:
                fields = [json.loads(line) for line in message.text.split("\n")]
            else:
                fields = self._chat_fields(message)
            self._fields[message] = fields
        return fields

    def _chat_fields(self, message: Message) -> Json:
        fields: Json = {"role": message.role, "content": message.text}
        if message.reasoning:
            fields["reasoning_content"] = fields["thinking"] = message.reasoning
        if message.call_id:
            fields["tool_call_id"] = message.call_id
        if message.calls and "tool_calls" not in self._source:
            self._note("The chat template has no place for tool calls, so they follow the text")
            fields["content"] = message._replace(reasoning="").plain()
        elif message.calls:
            fields["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": _data(text)}}
                for id, name, text in message.calls
            ]
        return fields

    def _ends(self, messages: list[Message], pieces: list[str]) -> Iterator[End]:
        """Finds each message's text. One that the template leaves out or rewrites has no end."""
        piece = offset = 0
        for index, message in enumerate(messages):
            text = message.calls[-1].name if message.calls else message.text.strip()
            if message.role == TOOLS:
                text = to_json(self._as_fields(message)[-1])
                if not any(text in each for each in pieces[:_PIECES_AHEAD]):
                    text = self._as_fields(message)[-1].get("function", {}).get("name", "")
            start = offset
            for found in range(piece, min(piece + _PIECES_AHEAD, len(pieces)) if text else 0):
                special = self._special.match(pieces[found])
                at = pieces[found].find(text, max(start, special.end() if special else 0))
                start = 0
                if at < 0:
                    continue
                is_name = bool(message.calls) or (message.role == TOOLS and text[0] != "{")
                is_last = is_name or pieces[found].rstrip().endswith(text)
                end = len(pieces[found]) if is_last else at + len(text)
                yield End(index, found, None if is_last else pieces[found][:end])
                if message.role != TOOLS:  # templates put them before or after the system prompt
                    piece, offset = found, end
                break

    def _note(self, text: str) -> None:
        if (note := f"{text} ({_KEY}).") not in self.notes:
            self.notes.append(note)


def _position(end: End) -> tuple[int, float]:
    return end.piece, float("inf") if end.text is None else len(end.text)


def _data(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    if not path.exists():
        if not _HUB_NAME.fullmatch(name):
            cause = f"'{name}' is no folder or file, nor a hub name like Qwen/Qwen3-8B"
            raise InputError(cause, key=_KEY)
        from huggingface_hub import snapshot_download

        try:
            path = Path(snapshot_download(name, allow_patterns=_FILES))
        except Exception as error:  # the hub, its HTTP client and the disk each have their own
            cause = f"'{name}' is no folder or file, and the hub gave none ({type(error).__name__})"
            raise InputError(cause, key=_KEY) from None
    return path / _FILES[0] if path.is_dir() else path


def _config(folder: Path) -> Json:
    if not (folder / _FILES[1]).exists():
        return {}
    with open_text(folder / _FILES[1]) as file:
        try:
            return dict(json.load(file))
        except (TypeError, ValueError):
            raise InputError("is not a JSON object", folder / _FILES[1], _KEY) from None


def _template_source(folder: Path, config: Json) -> str:
    source = config.get("chat_template") or ""
    if (folder / _FILES[2]).exists():
        with open_text(folder / _FILES[2]) as file:
            source = file.read()
    if isinstance(source, list):
        named = {each["name"]: each["template"] for each in source}
        source = named.get("default", "")
    return _TRAINING_TAGS.sub(r"\1with", str(source))


def _environment() -> ImmutableSandboxedEnvironment:
    def refuse(message: str) -> NoReturn:
        raise ValueError(message)

    def tojson(value: object, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals.update(raise_exception=refuse, strftime_now=_TODAY.strftime)
    return environment
