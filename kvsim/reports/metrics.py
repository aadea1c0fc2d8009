"""A fleet's metrics as text, and as a file."""

from math import ceil
from pathlib import Path

import msgspec

from kvsim.models.deployment import NAMES
from kvsim.reports.files import replacing
from kvsim.reports.production import bucket_ms
from kvsim.reports.wording import Table, View, figure, share
from kvsim.scenario.fleet import Fleet
from kvsim.scenario.histogram import merged
from kvsim.traces.metrics.assemble import date
from kvsim.traces.metrics.deploys import deploys
from kvsim.traces.metrics.types import Metrics, Step, hit_rate

_ROWS = 24
_MOST_CHANGES = 10


def save_metrics(metrics: Metrics, path: str | Path) -> None:
    """Write metrics as JSON, which a scenario can name as its trace."""
    with replacing(Path(path), "metrics", ()) as partial:
        partial.write_bytes(msgspec.json.encode(metrics))


def view(metrics: Metrics) -> View:
    steps, step_s = metrics.steps, metrics.step_s
    headline = (
        f"{metrics.requests:,} requests in {metrics.span_s:,g} s of {NAMES[metrics.engine]}'s"
        f" metrics, from {date(metrics.start_unix_s)}"
    )
    changes = deploys(metrics, Fleet().startup_s)
    listed = [f"{each.kind} at {each.at_s:,g} s" for each in changes[:_MOST_CHANGES]]
    facts = [
        ("Model", metrics.model or "not labelled"),
        ("Step", f"{step_s:g} s"),
        ("Token hit rate", share(hit_rate(steps))),
        ("Changes", ", ".join(listed) + ", ..." * (len(changes) > len(listed)) or "none"),
    ]
    size = ceil(len(steps) / _ROWS)
    rows = [
        (f"{first * step_s:,g}", *_cells(steps[first : first + size], step_s))
        for first in range(0, len(steps), size)
    ]
    header = ("From, s", "Per s", "Input", "Output", "Hits", "Waiting", "Ready", "p99 TTFT, ms")
    footnote = "Mean tokens of a request; the most that waited, and the fewest that were ready."
    return View([headline], facts, [Table(header, rows, footnote)], metrics.notes)


def _cells(steps: list[Step], step_s: float) -> tuple[str, ...]:
    inputs = merged(step.input_tokens for step in steps)
    outputs = merged(step.output_tokens for step in steps)
    waiting = [step.waiting for step in steps if step.waiting is not None]
    return (
        figure((inputs.count if inputs else 0) / (step_s * len(steps))),
        *(f"{each.mean:,.0f}" if each else "-" for each in (inputs, outputs)),
        share(hit_rate(steps)),
        f"{max(waiting):,.0f}" if waiting else "-",
        f"{min(step.ready_replicas for step in steps):,}",
        bucket_ms(merged(step.ttft_s for step in steps), 0.99),
    )
