"""Any CSV, JSON or Parquet table with a row for each request."""

from collections import Counter, deque
from unicodedata import normalize

from kvsim.scenario.errors import InputError
from kvsim.scenario.tables import Columns
from kvsim.scenario.units import MAX_TOKENS
from kvsim.traces.intake import Intake, Names
from kvsim.traces.lengths import assumed_trace, set_think_times
from kvsim.traces.sources import Source
from kvsim.traces.tables.block_ids import BlockIds
from kvsim.traces.tables.files import WORKBOOKS, Batch, TableFile
from kvsim.traces.tables.outcomes import BLANK, drop_answer_cache_hits, drop_failed
from kvsim.traces.tables.times import Times, Unsettled, or_unknown, parse
from kvsim.traces.trace import Request, Trace

MAX_ROWS = 50_000_000
_COUNTS = ("input", "output", "reasoning", "cached", "cache_write", "images", "requests")
_COUNTED = {
    "failed": "Failed requests, left out",
    "answered": "Hits of a gateway's answer cache, left out as they reached no model",
    "no prompt": "Rows with no input tokens, left out",
    "totals": "Rows of totals, left out",
    "images": "Requests with images, which cost only the input tokens that the table gives",
}


def recognises(source: Source) -> bool:
    """It is tried last, and its reader says what any other text lacks."""
    return source.head.startswith((b"PAR1", *WORKBOOKS)) or b"\0" not in source.head[:1000]


class Reader:
    # What a known layout settles.
    time_unit: str | None = None
    empty_answer_is_failure = False

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._times = Times(intake, self.time_unit)
        self._blocks = BlockIds(intake)
        self._waiting: deque[Batch] = deque()  # for a later row to settle a date or a number
        self._rows = 0
        self._counts: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._titles: dict[str, str] = {}
        self._spellings: dict[tuple[str, str], str] = {}
        self._replicas = Names()
        self._durations_ps: dict[int, int] = {}  # by row, in sessions

    def read(self, source: Source) -> None:
        file = TableFile(source, self._intake.workload.columns or Columns())
        for batch in file.batches():
            self._rows += len(batch.lines)
            if self._rows > MAX_ROWS:
                raise InputError(f"takes the trace past {MAX_ROWS:,} rows", source.name)
            self._times.observe(batch)
            for field in batch.cells.keys() & _COUNTS:
                file.numbers.observe(batch.cells[field], whole=True)
            self._counts["failed"] += drop_failed(batch)
            self._counts["answered"] += drop_answer_cache_hits(batch)
            self._waiting.append(batch)
            try:
                self._add_waiting()
            except Unsettled:
                continue
        self._counts["totals"] += file.totals

    def compile(self) -> Trace:
        intake = self._intake
        try:
            self._add_waiting()
        except Unsettled as unsettled:
            raise unsettled.error from None
        counted = [
            f"{text}: {self._counts[k]:,}." for k, text in _COUNTED.items() if self._counts[k]
        ]
        if counted and not intake.requests:
            raise InputError(f"holds no requests. {' '.join(counted)}", intake.workload.paths[0])
        used = (f"{field} = {title}" for field, title in sorted(self._titles.items()))
        intake.notes += [*counted, *self._times.notes, *self._notes]
        intake.notes.append(f"Columns read: {', '.join(used)} (workload.columns).")
        self._refuse_unused_options()
        self._refuse_unlabelled_total()
        if (first_ps := intake.first_ps()) < 0:  # it ended early on the table's clock
            for request in intake.requests:
                request.arrival_ps -= first_ps
        if "block_ids" in self._titles:
            self._blocks.rows.separate_files()
        set_think_times(intake.in_order(), self._durations_ps)
        self._number_replicas()
        return self._blocks.trace() if "block_ids" in self._titles else assumed_trace(intake)

    def _add_waiting(self) -> None:
        while self._waiting:
            if self._waiting[0].lines:
                self._add(self._waiting[0])
            self._waiting.popleft()

    def _add(self, batch: Batch) -> None:
        """Nothing is added until every cell has been understood."""
        counts = {field: _counts(batch, field) for field in _COUNTS if field in batch.cells}
        if (most := max(counts.get("requests", [1]))) > 1:
            cause = f"is {most:,}, but each row must be one request (workload.columns.requests)"
            raise batch.error(counts["requests"].index(most), "requests", cause)
        ttfts = self._times.first_tokens(batch)
        starts, ends = self._times.starts_and_ends(batch)
        self._titles.update({field: batch.columns[field].title for field in batch.cells})
        prompts, outputs = self._prompts(batch, counts), counts["output"]
        for field, values in (("input", prompts), ("output", outputs)):
            if max(values) > MAX_TOKENS:
                raise batch.error(values.index(max(values)), field, f"is over {MAX_TOKENS:,}")

        added: list[tuple[int, Request]] = []
        add = self._intake.add
        for row, (start, prompt, output) in enumerate(zip(starts, prompts, outputs, strict=True)):
            if not output and self.empty_answer_is_failure:
                self._counts["failed"] += 1
            elif not prompt:
                self._counts["no prompt"] += 1
            else:
                added.append((row, add(start, prompt, output)))
        for row, request in added:
            request.reported_ttft_ps = ttfts[row]
            request.reported_e2e_ps = ends[row] - starts[row] if ends[row] >= starts[row] else -1
        self._describe(batch, counts, added)
        if "session" in batch.cells:
            self._join_sessions(batch.cells["session"], ends, added)
        if "block_ids" in self._titles:
            self._blocks.add(batch, added)

    def _prompts(self, batch: Batch, counts: dict[str, list[int]]) -> list[int]:
        """Whole prompts, whether or not the input count has the cached tokens."""
        prompts = counts["input"]
        parts = [counts[field] for field in ("cached", "cache_write") if field in counts]
        if not parts:
            return prompts
        cached = [sum(max(each, 0) for each in row) for row in zip(*parts, strict=True)]
        excludes = self._intake.workload.input_excludes_cached
        if excludes is None:
            excludes = _is_named_as_excluding(batch)
        note = "leave out cached tokens, which are added" if excludes else "include cached tokens"
        self._notes[f"Input counts are taken to {note} (workload.input_excludes_cached)."] = None
        if excludes:
            return [prompt + each for prompt, each in zip(prompts, cached, strict=True)]
        for row, (prompt, each) in enumerate(zip(prompts, cached, strict=True)):
            if each > prompt:
                advice = "if it leaves them out, set workload.input_excludes_cached to true"
                raise batch.error(row, "input", f"is less than the row's cached tokens; {advice}")
        return prompts

    def _describe(
        self, batch: Batch, counts: dict[str, list[int]], added: list[tuple[int, Request]]
    ) -> None:
        intake = self._intake
        for field, names in (
            ("user", intake.users),
            ("tenant", intake.tenants),
            ("task", intake.tasks),
            ("model", intake.models),
            ("adapter", intake.adapters),
            ("replica", self._replicas),
        ):
            if cells := batch.cells.get(field):
                numbers = {
                    cell: names.number(self._usual_spelling(field, cell))
                    for cell in dict.fromkeys(cells[row] for row, _ in added)
                }
                for row, request in added:
                    setattr(request, field, numbers[cells[row]])
        if cached := counts.get("cached"):
            for row, request in added:
                request.reported_cached_tokens = cached[row]
        if reasoning := counts.get("reasoning"):
            for row, request in added:
                if reasoning[row] > request.output_tokens:
                    cause = "is more than the output count, which must include it"
                    raise batch.error(row, "reasoning", cause)
                request.reasoning_tokens = max(reasoning[row], 0)
        if images := counts.get("images"):
            self._counts["images"] += sum(images[row] > 0 for row, _ in added)

    def _usual_spelling(self, field: str, cell: str) -> str:
        """'Llama' and 'llama' are one model, but ids that differ in case are two users."""
        if cell.lower() in BLANK:
            return ""
        if field == "user":
            return cell
        key = normalize("NFKC", cell).casefold().rstrip(".")
        return self._spellings.setdefault((field, key), cell)

    def _join_sessions(
        self, cells: list[str], ends: list[int], added: list[tuple[int, Request]]
    ) -> None:
        for row, request in added:
            cell = cells[row]
            if cell.lower() not in BLANK:
                is_whole = cell.isdecimal() and len(cell) < 19 and cell == str(int(cell))
                self._intake.set_session(request, int(cell) if is_whole else cell)
                if ends[row] >= request.arrival_ps:
                    self._durations_ps[request.index] = ends[row] - request.arrival_ps

    def _number_replicas(self) -> None:
        """Whole numbers stand for themselves, and names are numbered alphabetically."""
        if "replica" not in self._titles:
            return
        names = list(self._replicas.numbers)[1:]
        if all(name.isdecimal() and len(name) < 7 for name in names):
            numbers = [-1, *map(int, names)]
        else:
            places = {name: place for place, name in enumerate(sorted(names))}
            numbers = [-1, *(places[name] for name in names)]
        for request in self._intake.requests:
            request.replica = numbers[max(request.replica, 0)]

    def _refuse_unlabelled_total(self) -> None:
        """With times, such a row is caught by its empty cell."""
        requests = self._intake.requests
        if self._intake.workload.rate_per_s is None or len(requests) < 5:
            return
        last = requests[-1]
        inputs = sum(request.input_tokens for request in requests)
        outputs = sum(request.output_tokens for request in requests)
        if inputs == 2 * last.input_tokens and outputs <= 2 * last.output_tokens + len(requests):
            cause = "its last row is the sum of the others; remove it or label it 'Total'"
            raise InputError(cause, self._intake.workload.paths[-1])

    def _refuse_unused_options(self) -> None:
        workload = self._intake.workload
        for option, fields in (
            ("input_excludes_cached", ("cached", "cache_write")),
            ("duration_unit", ("duration", "ttft")),
            ("time_unit", ("time", "end")),
            ("date_order", ("time", "end")),
            ("block_size", ("block_ids",)),
            ("id_scope", ("block_ids",)),
        ):
            if getattr(workload, option) and self._titles and not self._titles.keys() & fields:
                cause = f"needs a column that the table lacks (workload.columns.{fields[0]})"
                raise InputError(cause, key=f"workload.{option}")


def _counts(batch: Batch, field: str) -> list[int]:
    """An optional count that is absent is -1."""
    count = batch.file.numbers.count
    return parse(batch, field, count if field in ("input", "output") else or_unknown(count))


def _is_named_as_excluding(batch: Batch) -> bool:
    """Anthropic's, Bedrock's and Langfuse's names. A gateway's `prompt_tokens` includes all."""
    titles = {field: column.title.replace("_", "") for field, column in batch.columns.items()}
    prompt, cached = titles["input"], titles.get("cached") or titles["cache_write"]
    if "genai" in prompt or "total" in prompt:
        return False
    if prompt.endswith("input"):
        return "inputcache" in cached
    kinds = ("cachereadinput", "cachecreationinput", "cachewriteinput")
    return "inputtoken" in prompt and any(kind in cached for kind in kinds)
