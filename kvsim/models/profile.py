"""A profile: the step cost of one engine, model and GPU set-up, and where it comes from."""

from pathlib import Path
from typing import Literal

from kvsim.scenario.document import Document
from kvsim.scenario.errors import InputError
from kvsim.scenario.fields import Count, Section
from kvsim.scenario.types import Cost

BUNDLED = Path(__file__).parent / "profiles"


class Profile(Section, frozen=True):
    format: Literal[1]
    engine: Literal["vllm", "sglang"]
    model: str
    gpu: str
    tensor_parallel_size: Count
    cost: Cost
    source: str
    context_tokens: Count | None = None
    kv_tokens: Count | None = None
    kv_tokens_source: str = "from the profile"
    caveat: str = ""

    def __str__(self) -> str:
        return f"{self.model} on {self.tensor_parallel_size} x {self.gpu}"

    def mismatch(self, engine: str, model: str | None, gpu: str | None, size: int | None) -> str:
        """The first scenario key that says something else than this profile, or ''."""
        checks = {
            "engine.kind": engine == self.engine,
            "engine.model": model is None or _family(model) == _family(self.model),
            "engine.gpu": gpu in (None, self.gpu),
            "engine.flags.tensor_parallel_size": size in (None, self.tensor_parallel_size),
        }
        return next((key for key, same in checks.items() if not same), "")


def read_profile(path: Path) -> Profile:
    if not path.exists():
        raise InputError(f"no such file: {path}", key="engine.profile")
    return Document.read(path).convert(Profile)


def bundled_profiles(engine: str) -> list[Profile]:
    return [read_profile(path) for path in sorted(BUNDLED.glob(f"{engine}-*.yaml"))]


def _family(model: str) -> str:
    """Instruction tuning changes no shape, so it changes no cost."""
    return model.lower().rpartition("/")[2].removeprefix("meta-").removesuffix("-instruct")
