"""Keyed hashes in place of the names in a trace."""

import hmac
import os
import re
from collections.abc import Iterable
from pathlib import Path

from kvsim.scenario.errors import InputError, nearest
from kvsim.traces.trace import Trace

KEY_VARIABLE = "KVSIM_HASH_KEY"
LABELS = ("tenant", "task", "user", "model", "segment", "session")
MIN_KEY_BYTES = 16

# The readers' own names for segments, which tell nothing of a log.
_ROLES = {"tools", "system", "developer", "user", "assistant", "tool", "prompt"}
_ROLES |= {"system prompt", "passage", "history", "web search", "template"}
_HEADINGS = "Columns read: "
_FILE_NAMES = "Not read as traffic: "
_USUAL_FILE = re.compile(r"(readme|licen[cs]e|notice)(\.md|\.txt)?$", re.IGNORECASE)
_WORD = re.compile(r"[^\s,;()]*[^\s,;().:]")
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")
_PATH = re.compile(r"[/\\](?!s$)|@|\.(jsonl?|csv|tsv|parquet|ya?ml|txt|log|gz|xz|zst|zip|tar)$")


class Masks:
    """Without a key, here or in the environment, a random one is used and forgotten."""

    def __init__(self, key: bytes | str | None, keep: Iterable[str]) -> None:
        self.keep = {label.strip().lower() for label in keep}
        for label in sorted(self.keep - set(LABELS)):
            raise InputError(f"cannot keep '{label}'; {nearest(label, LABELS)}")
        key = os.environ.get(KEY_VARIABLE) if key is None else key
        self.is_random = key is None
        self._key = os.urandom(32) if key is None else os.fsencode(key).strip()
        if len(self._key) < MIN_KEY_BYTES:
            raise InputError(f"a key of under {MIN_KEY_BYTES} bytes can be guessed")
        self._masked: dict[str, str] = {}

    def fingerprint(self) -> str:
        """Tells whether two files have one key."""
        return self._digest("key", "").hex()

    def name(self, label: str, name: str) -> str:
        if not name or label in self.keep or (label == "segment" and name in _ROLES):
            return name
        self._masked[name] = masked = f"{label}-{self._digest(label, name).hex()}"
        return masked

    def session_ids(self, ids: list[int]) -> list[int]:
        """Ids that only count the sessions name nothing, and a router may depend on them."""
        if "session" in self.keep or max(ids) <= len(ids):
            return ids
        masked = {each: int.from_bytes(self._digest("session", str(each))) >> 1 for each in {*ids}}
        return [masked[each] if each >= 0 else each for each in ids]

    def notes(self, notes: list[str], trace: Trace) -> list[str]:
        """Without paths, quoted words, and the names that were masked before this call."""
        phrases = {name: masked for name, masked in self._masked.items() if " " in name}
        for path in trace.paths:
            phrases |= {each: self._hidden(each) for each in (path, Path(path).name) if " " in each}
        cleaned = []
        for note in notes:
            if note.startswith(_FILE_NAMES):
                names = note.removeprefix(_FILE_NAMES).removesuffix(".").split(", ")
                names = [each if _USUAL_FILE.match(each) else self._hidden(each) for each in names]
                cleaned.append(f"{_FILE_NAMES}{', '.join(names)}.")
                continue
            for phrase, masked in phrases.items():
                note = note.replace(phrase, masked)
            if not note.startswith(_HEADINGS):
                note = _QUOTED.sub(self._quoted, note)
            cleaned.append(_WORD.sub(lambda found: self._word(found[0]), note))
        return cleaned

    def _quoted(self, found: re.Match[str]) -> str:
        quote, text = found.groups()
        return f"{quote}{self._masked.get(text) or self._hidden(text)}{quote}"

    def _word(self, word: str) -> str:
        # A user named 7 or "a" is not what a note means by that word.
        if word in self._masked and len(word) > 2 and not word.isdigit():
            return self._masked[word]
        return self._hidden(word) if _PATH.search(word) else word

    def _hidden(self, text: str) -> str:
        return f"name-{self._digest('name', text).hex()}"

    def _digest(self, label: str, name: str) -> bytes:
        message = f"{label}:{name}".encode(errors="backslashreplace")
        return hmac.digest(self._key, message, "sha256")[:8]
