"""A log of calls becomes a Trace. Each format with bodies says only how to read one of its rows."""

from collections import Counter
from statistics import median_low
from typing import Final

from kvsim.scenario.errors import InputError
from kvsim.traces.bodies.calls import Call, History
from kvsim.traces.bodies.conversations import complete_histories, link_turns
from kvsim.traces.bodies.flaws import find_short_bodies, has_usable_bodies, is_cut
from kvsim.traces.bodies.layout import Layout
from kvsim.traces.bodies.messages import TOOLS, Message, Prompt
from kvsim.traces.bodies.rows import json_rows
from kvsim.traces.bodies.sequences import Sequences, segments
from kvsim.traces.bodies.times import give_times, read_times
from kvsim.traces.bodies.values import Json
from kvsim.traces.intake import Intake, Names
from kvsim.traces.lengths import assumed_trace, set_think_times
from kvsim.traces.sources import Source
from kvsim.traces.trace import Request, Trace

MEDIA_TOKENS: Final = 1024
OUTPUT_TOKENS: Final = 256
_LONG_TTL_S: Final = 3600

ANSWER_CACHE: Final = "were answered from the gateway's own cache, and never reached a model"
REPEATED: Final = "were in the log before"
_MERGED: Final = "{:,} lines repeat the usage of a response, and are merged with it."
FAILED: Final = "failed"
NOT_GENERATION: Final = "generate no text, such as embeddings"


class Log:
    def __init__(self, intake: Intake) -> None:
        self.intake = intake
        self.calls: list[Call] = []
        self.left_out: Counter[str] = Counter()
        self._workload = intake.workload
        self.start = History(None, Message(""))
        self._heads: dict[Message, Message] = {}
        self._cache_keys = Names()
        self._responses: dict[str, Call] = {}
        self._merged = 0

    def read(self, source: Source) -> None:
        for where, row in json_rows(source):
            self.take(row, where)

    def take(self, row: Json, where: str) -> None:
        try:
            self.add_row(row, where)
        except InputError as error:
            raise InputError(error.cause, where, error.key) from None
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            # Their messages could quote the prompt.
            raise InputError("a field has a form that this format does not allow", where) from None

    def add_row(self, row: Json, where: str) -> None:
        raise NotImplementedError

    def add_response(self, call: Call) -> None:
        """A call with no body. Lines of one response have counts so far, so the largest hold."""
        first = self._responses.setdefault(call.id, call) if call.id else call
        if first is call:
            self.calls.append(call)
            return
        self._merged += 1
        usages = filter(None, (call.usage, first.usage))
        first.set_usage(max(usages, key=lambda each: each.prompt + each.generated, default=None))

    def set_prompt(self, call: Call, prompt: Prompt) -> None:
        """Only messages that no earlier call had are kept."""
        messages = prompt.messages
        count = 0
        while count < len(messages) and messages[count].role in (TOOLS, "system"):
            count += 1
        call.head = tuple(self._heads.setdefault(each, each) for each in messages[:count])
        call.history = self.start.extended(messages[count:])
        call.breakpoints = prompt.breakpoints
        call.has_hidden_parts = prompt.has_hidden_parts
        if any(is_cut(each) for each in messages):
            call.flaw = (
                "LiteLLM shortened or redacted its text (see MAX_STRING_LENGTH_PROMPT_IN_DB)"
            )

    def compile(self) -> Trace:
        notes = self.intake.notes
        notes += [f"Left out: {n:,} calls that {why}." for why, n in self.left_out.items() if n]
        notes += [_MERGED.format(self._merged)] * (self._merged > 0)
        calls = self.calls
        if not calls:
            cause = " ".join(["holds no calls that reached a model.", *notes])
            raise InputError(cause.rstrip("."), self._workload.paths[0])
        read_times(calls, self._workload)
        if all(call.time_ps is not None for call in calls):
            calls.sort(key=lambda call: call.time_ps or 0)
        complete_histories(calls)
        find_short_bodies(calls)
        has_bodies = has_usable_bodies(calls, self.intake)
        self._refuse_unused(has_bodies)
        if (found := link_turns(calls)) and has_bodies:
            notes.append(f"{found:,} answers are taken from the prompts that follow them.")
        give_times(calls, self.intake)
        trace = self._from_bodies(calls) if has_bodies else self._from_lengths(calls)
        trace.answer_cache_hits = self.left_out[ANSWER_CACHE]
        trace.failed_calls = self.left_out[FAILED]
        return trace

    def _refuse_unused(self, has_bodies: bool) -> None:
        for name in ["sharing"] if has_bodies else ["tokenizer", "media_tokens", "output_tokens"]:
            if getattr(self._workload, name) is not None:
                why = "show what is shared" if has_bodies else "are missing or cut short"
                cause = f"does not apply, since the log's bodies {why}"
                raise InputError(cause, key=f"workload.{name}")

    def _from_lengths(self, calls: list[Call]) -> Trace:
        for call in calls:
            self._add(call, call.prompt_tokens() or 1, call.output_tokens or 0)
        self._put_in_order(calls)
        return assumed_trace(self.intake)

    def _from_bodies(self, calls: list[Call]) -> Trace:
        layout = self._layout()
        sequences = Sequences(layout, self._workload)
        for call in calls:
            sequences.add(call)
        forks, prompts, breakpoints = sequences.in_tokens()
        outputs = self._outputs(calls, [each.output_tokens for each in sequences.all])
        requests: dict[Call, Request] = {}
        for index, call in enumerate(calls):
            request = requests[call] = self._add(call, prompts[index], outputs[index])
            request.last_mark = sequences.all[index].last_mark
            request.breakpoints = breakpoints[index]
        sessions = len(self.intake.sessions.numbers) - 1
        for call, request in requests.items():
            if request.session < 0 and call.follows in requests:
                request.session = requests[call.follows].session
            if request.session < 0:
                request.session, sessions = sessions, sessions + 1

        self._describe(layout, calls, prompts)
        self._put_in_order(calls)
        trace = self.intake.trace(forks)
        trace.segments = segments()
        trace.sharing = "recorded" if self._workload.tokenizer else "estimated"
        return trace

    def _put_in_order(self, calls: list[Call]) -> None:
        durations = {
            index: call.duration_ps for index, call in enumerate(calls) if call.duration_ps >= 0
        }
        set_think_times(self.intake.in_order(), durations)

    def _layout(self) -> Layout:
        name, media_tokens = self._workload.tokenizer, self._workload.media_tokens or MEDIA_TOKENS
        if name is None:
            return Layout(media_tokens)
        from kvsim.traces.bodies.tokenizer import Tokenized

        return Tokenized(name, media_tokens)

    def _outputs(self, calls: list[Call], known: list[int | None]) -> list[int]:
        """An answer of unknown length gets the stated one, else the typical one, else its limit."""
        lengths = [tokens for tokens in known if tokens is not None]
        usual = self._workload.output_tokens or (median_low(lengths) if lengths else None)
        if len(lengths) < len(known):
            size = f"their max_tokens, or else {OUTPUT_TOKENS} tokens"
            if usual is not None:
                size = f"{usual:,} tokens, or their max_tokens if lower"
            self.intake.notes.append(
                f"{len(known) - len(lengths):,} answers are not in the log, and are ASSUMED to"
                f" have {size} (workload.output_tokens)."
            )
        return [
            tokens
            if tokens is not None
            else min(filter(None, (usual, call.max_tokens)), default=OUTPUT_TOKENS)
            for call, tokens in zip(calls, known, strict=True)
        ]

    def _add(self, call: Call, input_tokens: int, output_tokens: int) -> Request:
        intake = self.intake
        request = intake.add(call.time_ps or 0, input_tokens, output_tokens)
        # Another tokenizer can count more than the limit that the real answer kept to.
        request.max_tokens = call.max_tokens and max(call.max_tokens, request.output_tokens)
        request.model = intake.models.number(call.model)
        request.user = intake.users.number(call.user)
        request.tenant = intake.tenants.number(call.tenant)
        request.salt = intake.salts.number(call.salt)
        request.cache_key = self._cache_keys.number(call.cache_key)
        if call.session:
            intake.set_session(request, call.session)
        if call.delay_ps is not None:
            request.think_ps = call.delay_ps
        if call.marks_only:
            request.marks_only = True
        if call.usage is not None:
            _set_billed(request, call)
            request.reasoning_tokens = call.usage.reasoning
            if call.usage.reports_cache:
                request.reported_cached_tokens = call.usage.read
        return request

    def _describe(self, layout: Layout, calls: list[Call], prompts: list[int]) -> None:
        notes = self.intake.notes
        counted = [
            (recorded, tokens)
            for call, tokens in zip(calls, prompts, strict=True)
            if (recorded := call.prompt_tokens())
        ]
        if self._workload.tokenizer is None:
            basis = "at 4 bytes a token"
            if counted:
                basis = f"scaled to the recorded counts of {len(counted):,} of {len(calls):,} calls"
            notes.insert(0, f"Tokens are ESTIMATED from the text, {basis} (workload.tokenizer).")
        elif counted:
            ratio = sum(ours for _, ours in counted) / sum(theirs for theirs, _ in counted)
            notes.append(f"The tokenizer counts {ratio:.1%} of the prompt tokens in the log.")
        notes += layout.notes
        if layout.saw_media:
            notes.append(
                f"Each image, file or other part that is not text counts as {layout.media_tokens:,}"
                " tokens (workload.media_tokens)."
            )
        if compacted := sum(bool(call.usage and call.usage.compactions) for call in calls):
            notes.append(
                f"The provider compacted {compacted:,} prompts; they are replayed as sent."
            )


def _set_billed(request: Request, call: Call) -> None:
    """Where the usage does not say for how long it wrote, the request's markers may."""
    parts = (*call.usage.compactions, call.usage) if call.usage else ()
    ttls_s = [point.ttl_s for point in call.breakpoints]
    all_long = min(ttls_s, default=0) >= _LONG_TTL_S
    request.billed_uncached = sum(part.uncached for part in parts)
    request.billed_read = sum(part.read for part in parts)
    request.billed_long = sum(part.written_long + part.written_other * all_long for part in parts)
    request.billed_written = sum(part.written for part in parts) - request.billed_long
    request.billed_output = sum(part.generated for part in parts)
