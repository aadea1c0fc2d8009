"""Series from any source become Metrics. What would give a wrong total is refused."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import pairwise
from math import floor, inf, isfinite, isnan
from typing import cast

from kvsim.scenario.errors import InputError
from kvsim.scenario.histogram import Histogram
from kvsim.traces.metrics.names import GAUGES, HISTOGRAMS, MEANINGS, NAMES
from kvsim.traces.metrics.pods import Key, Pod, Totals
from kvsim.traces.metrics.types import Kind, Life, Metrics, Series, Step

MAX_STEPS = 200_000
SLACK_S = 300
ASK = "`kvsim metrics query` prints the query to use"
_POD_LABELS = ("cluster", "namespace", "pod", "pod_name", "kubernetes_pod_name", "instance")
_SCRAPER_LABELS = ("job", "service", "endpoint", "prometheus", "prometheus_replica", "replica")
_RANK_LABELS = ("tp_rank", "pp_rank")


def assemble(found: Iterable[Series], where: str) -> Metrics:
    try:
        return _assemble(list(found))
    except InputError as error:
        raise InputError(error.cause, where) from None


def date(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _assemble(found: list[Series]) -> Metrics:
    series = _known(found)
    engine = _only({MEANINGS[each.name][0] for each in series}, "engine") or ""
    model = _only({each.labels.get("model_name", "") for each in series}, "model_name")
    if {each.labels.get("engine_type") for each in series} & {"prefill", "decode"}:
        raise InputError("is of a disaggregated fleet, whose pools both count each request")
    start_s, step_s, count = _grid(series)
    pods = _pods(series, start_s, step_s, count)
    roles = set().union(*(pod.roles() for pod in pods))
    requests = _check_roles(engine, roles, pods)
    totals = Totals(pods, count, requests)
    lives = [
        Life(
            (first - 0.5) * step_s if first else None,
            (last + 0.5) * step_s if last < count else None,
        )
        for first, last in sorted(totals.spans)
    ]
    steps = _steps(engine, totals, pods, count)
    notes = _notes(totals, lives, step_s, steps[0])
    metrics = Metrics(1, cast("Kind", engine), model, start_s, step_s, notes, lives, steps)
    if not metrics.requests:
        raise InputError(f"shows no request from {date(start_s)} for {metrics.span_s:,g} s")
    return metrics


def _known(found: list[Series]) -> list[Series]:
    """Parts of one series, as from two periods or overlapping files, are joined."""
    if not any(each.points for each in found):
        raise InputError("holds no samples, as when a query matched no series; check its labels")
    joined: dict[tuple[str, frozenset[tuple[str, str]]], Series] = {}
    for name, labels, points in found:
        if name not in MEANINGS:
            continue
        # Every rank repeats the scheduler's gauges, and so does each priority in part.
        if MEANINGS[name][1] in GAUGES and (
            labels.get("priority") or any(labels.get(each, "0") != "0" for each in _RANK_LABELS)
        ):
            continue
        whole = joined.setdefault((name, frozenset(labels.items())), Series(name, labels, {}))
        for time_s, value in points.items():
            if isnan(value):
                continue
            if not (0 <= value <= 1e18 and 0 <= time_s < 1e10):
                raise InputError(f"{name} has the value {value:g} at the time {time_s:g}")
            if whole.points.setdefault(time_s, value) != value:
                cause = f"has two values of one series of {name} at {date(time_s)}"
                raise InputError(f"{cause}; keep the labels that tell pods apart")
    if not (series := [each for each in joined.values() if each.points]):
        cause = "has no counter of vLLM or SGLang under its own name; rates and sums hide restarts"
        raise InputError(f"{cause}. {ASK}")
    return series


def _only(values: set[str], label: str) -> str | None:
    if len(values := values - {""}) > 1:
        listed = ", ".join(sorted(values)[:5])
        raise InputError(f"mixes several values of {label} ({listed}); select one fleet")
    return next(iter(values), None)


def _grid(series: list[Series]) -> tuple[float, float, int]:
    """The start, the step and the number of steps of the period that every metric covers."""
    gaps: Counter[float] = Counter()
    spans: dict[str, tuple[float, float]] = {}
    for each in series:
        times = sorted(each.points)
        gaps.update(round(after - before, 3) for before, after in pairwise(times))
        if each.name.endswith("cached_tokens_total"):
            continue
        first, last = spans.get(each.name, (inf, 0))
        spans[each.name] = min(first, times[0]), max(last, times[-1])
    del gaps[0]
    if not gaps or not spans:
        raise InputError(f"has one instant only; counters need a range. {ASK}")
    step_s = gaps.most_common(1)[0][0]
    firsts, lasts = zip(*spans.values(), strict=True)
    for name, (first, last) in spans.items():
        if max(first - min(firsts), max(lasts) - last) > max(SLACK_S, step_s):
            cause = f"is partial: {name} runs from {date(first)} to {date(last)}, and others from"
            raise InputError(f"{cause} {date(min(firsts))} to {date(max(lasts))}")
    count = round((min(lasts) - max(firsts)) / step_s)
    if not 0 < count <= MAX_STEPS:
        raise InputError(f"has {max(count, 0):,} steps; expected 1 to {MAX_STEPS:,}")
    return max(firsts), step_s, count


def _pods(series: list[Series], start_s: float, step_s: float, count: int) -> list[Pod]:
    pods: dict[str, Pod] = {}
    scrapers: dict[str, tuple[str | None, ...]] = {}
    for name, labels, points in series:
        pod = "/".join(labels[each] for each in _POD_LABELS if each in labels)
        if not pod:
            raise InputError(f"{name} has no label 'pod' or 'instance', to show restarts. {ASK}")
        scraper = tuple(map(labels.get, _SCRAPER_LABELS))
        if scrapers.setdefault(pod, scraper) != scraper:
            raise InputError(f"{pod} is scraped twice, and would count twice; select one job")
        _, role, part = MEANINGS[name]
        key = role, part, _bound(name, labels) if part == "_bucket" else inf
        samples = {floor((at - start_s) / step_s + 0.5): points[at] for at in sorted(points)}
        if samples := {n: value for n, value in samples.items() if 0 <= n <= count}:
            pods.setdefault(pod, Pod(pod)).series.append((key, samples))
    return list(pods.values())


def _bound(name: str, labels: dict[str, str]) -> float:
    try:
        if (bound := float(labels["le"])) >= 0:
            return bound
    except (KeyError, ValueError):
        pass
    raise InputError(f"{name} has no number in its label 'le'")


def _check_roles(engine: str, roles: set[str], pods: list[Pod]) -> Key:
    """Returns the counter of requests."""
    names = NAMES[engine]
    plain = engine == "sglang" and "input_tokens_bucket" not in roles
    needed = {"input_tokens_bucket", "output_tokens_bucket"}
    if plain:
        needed = {"requests", "queried_tokens", "generated_tokens"}
    for role in HISTOGRAMS:
        if (both := {f"{role}_bucket", f"{role}_sum"}) & (roles | needed):
            needed |= both
    if "hit_tokens" in roles:
        needed.add("queried_tokens")
    if engine == "vllm" and "queried_tokens" in roles:
        needed.add("hit_tokens")
    parts = ("", "_bucket", "_sum")
    spelt = {role + part: f"{engine}:{names[role]}{part}" for role in names for part in parts}
    for pod in pods:
        own = pod.roles()
        # SGLang makes its series when it first has something to count.
        idle = engine == "sglang" and not own - {*GAUGES, "ttft_s_bucket", "ttft_s_sum"}
        if missing := sorted(needed - (roles if idle else own)):
            whose = f" for {pod.name}" * (missing[0] in roles)
            raise InputError(f"is partial: it has no {spelt[missing[0]]}{whose}. {ASK}")
        keys = {key for key, _ in pod.series}
        for role, part, _ in keys:
            if (role, part, inf) not in keys:
                raise InputError(f'is partial: {spelt[role + part]} lacks its bucket le="+Inf"')
    return ("requests", "", inf) if plain else ("input_tokens", "_bucket", inf)


def _histograms(role: str, totals: Totals, pods: list[Pod]) -> list[Histogram]:
    """In the buckets that all pods have: a new version may bring other ones."""
    each = [{key[2] for key, _ in pod.series if key[:2] == (role, "_bucket")} for pod in pods]
    if not any(each):
        return []
    edges = sorted(set.intersection(*filter(None, each)))
    bounds = tuple(filter(isfinite, edges))
    columns = [totals.values[role, "_bucket", edge] for edge in edges]
    return [
        Histogram(bounds, tuple(_tidy(b - a) for a, b in pairwise((0, *below))), _tidy(total))
        for total, *below in zip(totals.values[role, "_sum", inf], *columns, strict=True)
    ]


def _tidy(amount: float) -> float:
    return max(0.0, round(amount, 6))


def _steps(engine: str, totals: Totals, pods: list[Pod], count: int) -> list[Step]:
    plain = {key[0]: values for key, values in totals.values.items() if not key[1]}
    if engine == "sglang" and "queried_tokens" in plain:
        plain.setdefault("hit_tokens", [0.0] * count)
    histograms = {role: _histograms(role, totals, pods) for role in HISTOGRAMS}
    if not histograms["input_tokens"]:
        for role, sums in ("input_tokens", "queried_tokens"), ("output_tokens", "generated_tokens"):
            pairs = zip(plain["requests"], plain[sums], strict=True)
            histograms[role] = [Histogram((), (_tidy(n),), _tidy(total)) for n, total in pairs]

    def amount(role: str, step: int) -> float | None:
        return _tidy(plain[role][step]) if role in plain else None

    return [
        Step(
            histograms["input_tokens"][step],
            histograms["output_tokens"][step],
            sum(first <= step + 1 <= last for first, last in totals.spans),
            amount("queried_tokens", step),
            amount("hit_tokens", step),
            amount("waiting", step),
            amount("running", step),
            histograms["ttft_s"][step] if histograms["ttft_s"] else None,
            histograms["e2e_s"][step] if histograms["e2e_s"] else None,
        )
        for step in range(count)
    ]


def _notes(totals: Totals, lives: list[Life], step_s: float, step: Step) -> list[str]:
    notes = []
    if stopped := sum(life.stopped_s is not None for life in lives):
        notes.append(
            f"Replicas stopped {stopped:,} times. What each served after its last sample, at most"
            f" {step_s:g} s of its traffic, is in no counter."
        )
    if totals.missed_scrapes:
        notes.append(
            f"{totals.missed_scrapes:,} samples of running pods are missing; what they counted"
            " meanwhile is spread evenly."
        )
    if totals.found_running:
        notes.append(
            f"{totals.found_running:,} pods were long running when first scraped; their traffic"
            " until then is missing."
        )
    if not step.input_tokens.bounds:
        notes.append(
            "Only mean lengths are recorded, so their spread is ASSUMED to be exponential; SGLang"
            " may need --collect-tokens-histogram."
        )
    return notes
