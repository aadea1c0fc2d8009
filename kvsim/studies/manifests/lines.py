"""The launch line of a container. Of its environment, only the names are read."""

import re
import shlex

from kvsim.scenario.launch import MAX_CHARACTERS
from kvsim.studies.manifests.objects import Field

SERVER = re.compile(r"(vllm|sglang)[\s\\]+serve|sglang\.launch_server|vllm[.-](entrypoints|openai)")
_STARTS_VLLM = re.compile(r"vllm-(openai|cuda|rocm)|llm-d-(cuda|rocm)")  # images, by themselves
_SHELL = re.compile(r"(\S*/)?(ba|da|z|a)?sh")
_ONLY_TALK = re.compile(r"\s*(#|(echo|printf)\b[^;&]*$)")
_ASSIGNED = re.compile(r"\b((?:VLLM|SGLANG|SGL)_\w+)=")
_KSERVE_NAMES = {"model_id": "model", "model_name": "served_model_name"}
_KSERVE_NAMES |= {"max_length": "max_model_len", "model_revision": "revision"}


def launch_line(container: Field, implied: bool = False) -> str | None:
    """None if it starts no engine. With `implied`, KServe starts vLLM for a bare container."""
    words = _words(container)
    image = container["image"].text
    script, line = _script(words), shlex.join(words)
    if script is not None:
        line = " ; ".join(_server_lines(script))
    if not SERVER.search(line):
        if container["command"] or not (implied or _STARTS_VLLM.search(image)):
            return None
        line = shlex.join(["vllm", "serve", *map(_vllm_spelling, words)])
    names = [each["name"].name for each in container["env"]] + _ASSIGNED.findall(script or "")
    variables = [f"{name}=" for name in names if _ASSIGNED.match(f"{name}=")]
    return f"{shlex.join([*variables, image])} ; {line}"


def hides_signal(container: Field) -> bool:
    """Whether a shell may stand between the kubelet's SIGTERM and the engine."""
    script = _script(_words(container))
    return script is not None and not any(
        re.search(r"\bexec\s", line) for line in _server_lines(script)
    )


def _words(container: Field) -> list[str]:
    words = [each.text for key in ("command", "args") for each in container[key]]
    if sum(map(len, words)) > 8 * MAX_CHARACTERS:
        raise container.error(f"has a command of over {8 * MAX_CHARACTERS:,} characters")
    return words


def _script(words: list[str]) -> str | None:
    """What `sh -c` runs, with the arguments that it passes on."""
    in_shell = False
    for at, word in enumerate(words[:-1]):
        if in_shell and re.fullmatch("-[a-z]{0,8}c[a-z]{0,8}", word):
            script, *rest = words[at + 1 + (words[at + 1] == "--" and len(words) > at + 2) :]
            return shlex.join(rest[1:]).join(re.split(r'"?\$\{?@\}?"?', script, maxsplit=2))
        in_shell = in_shell or bool(_SHELL.fullmatch(word))
    return None


def _server_lines(script: str) -> list[str]:
    found: list[str] = []
    open_quote = False
    for line in re.sub(r"\\[ \t]*\r?\n", " ", script).splitlines():
        if open_quote:  # as around JSON that takes several lines
            found[-1] += f" {line}"
            open_quote = line.count("'") % 2 == 0
        elif SERVER.search(line) and not _ONLY_TALK.match(line):
            found.append(line)
            open_quote = line.partition(" #")[0].count("'") % 2 == 1
    return found


def _vllm_spelling(word: str) -> str:
    flag, equals, value = word.partition("=")
    name = _KSERVE_NAMES.get(flag[2:].replace("-", "_")) if flag.startswith("--") else None
    return f"--{name}{equals}{value}" if name else word
