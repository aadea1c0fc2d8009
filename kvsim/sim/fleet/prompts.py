"""The text and salt that a request is sent with, as prompts change during a run."""

from random import Random

from kvsim.scenario.fleet import PromptChange, SaltChange
from kvsim.sim.attempt import Attempt
from kvsim.sim.cache.keys import Variant
from kvsim.traces.trace import Request, Trace


class Edit:
    """A new version of the prompts, or a new salt, and who gets it."""

    def __init__(self, from_token: int, tenant: int, task: int, random: Random) -> None:
        self.variant = Variant(from_token)
        self.from_token = from_token
        self.tenant = tenant  # -1 for all
        self.task = task
        self.version = 0
        self.name = ""
        self.share = 1.0
        self.from_session = 0  # sessions that began earlier keep what they had
        self._draw = random.random
        self._lots: dict[int, float] = {}  # by session, so that a larger share only adds sessions

    def applies(self, request: Request, session_order: int) -> bool:
        if session_order < self.from_session:
            return False
        if self.tenant not in (-1, request.tenant) or self.task not in (-1, request.task):
            return False
        if self.share == 1:
            return True
        if request.session not in self._lots:
            self._lots[request.session] = self._draw()
        return self._lots[request.session] < self.share

    def hides(self, earlier: "Edit") -> bool:
        """Whether nothing of an earlier edit can show through this one."""
        for_good = not self.name and not earlier.name and self.share == 1 and not self.from_session
        for_all = self.tenant in (-1, earlier.tenant) and self.task in (-1, earlier.task)
        return for_good and for_all and self.from_token <= earlier.from_token


class Prompts:
    def __init__(self, trace: Trace, random: Random, changing: bool) -> None:
        self.versions = ["original"]
        self._trace = trace
        self._random = random
        self._changing = changing
        self._edits: list[Edit] = []
        self._rotations: list[Edit] = []
        self._salts: dict[int, Variant] = {}
        self._session_order: dict[int, int] = {}

    def change(self, change: PromptChange) -> None:
        name = change.version or ""
        found = [edit for edit in self._edits if name and edit.name == name]
        edit = found[0] if found else self._edit(change.from_token, change.tenant, change.task)
        edit.share = change.share
        if change.sessions == "all":
            edit.from_session = 0
        elif not found:
            edit.from_session = len(self._session_order)
        if not found:
            edit.name, edit.version = name, len(self.versions)
            self.versions.append(name or f"change {len(self.versions)}")
            self._edits = [*[each for each in self._edits if not edit.hides(each)], edit]

    def rotate_salt(self, change: SaltChange) -> None:
        edit = self._edit(0, change.tenant, None)
        self._rotations = [*[each for each in self._rotations if not edit.hides(each)], edit]

    def dress(self, attempt: Attempt) -> None:
        request, chain = attempt.request, attempt.chain
        if self._changing:
            order = self._session_order.setdefault(request.session, len(self._session_order))
            for edit in self._edits:
                if edit.applies(request, order):
                    chain, attempt.version = edit.variant.of(chain), edit.version
            attempt.text = chain
            for edit in self._rotations:
                if edit.applies(request, order):
                    chain = edit.variant.of(chain)
        if request.salt:
            chain = self._salts.setdefault(request.salt, Variant()).of(chain)
        attempt.chain = chain

    def _edit(self, from_token: int, tenant: str | None, task: str | None) -> Edit:
        tenant_number = -1 if tenant is None else self._trace.tenants.index(tenant)
        task_number = -1 if task is None else self._trace.tasks.index(task)
        return Edit(from_token, tenant_number, task_number, Random(self._random.random()))
