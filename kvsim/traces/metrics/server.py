"""Metrics from a Prometheus server. Nothing else in this package uses the network."""

import os
import re
import time
from collections.abc import Callable
from datetime import datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from kvsim.scenario.errors import InputError
from kvsim.traces.metrics.assemble import MAX_STEPS, SLACK_S, assemble, date
from kvsim.traces.metrics.files import reply_series
from kvsim.traces.metrics.names import STEP_S, metrics_query
from kvsim.traces.metrics.types import Metrics, Series

TOKEN_VARIABLE = "KVSIM_PROMETHEUS_TOKEN"
POINTS_PER_QUERY = 1000  # Prometheus allows 11,000 a series, and 50 million in all
MAX_SAMPLES = 30_000_000
_MAX_REPLY_BYTES = 2**30
_TIMEOUT_S = 150  # past the server's own, whose message says more
_SECONDS = {"m": 60, "h": 3600, "d": 86400}

Moment = str | float | datetime


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the token to an address that the user did not give."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def fetch_metrics(
    url: str,
    *,
    engine: str,
    start: Moment,
    end: Moment = "now",
    select: str | None = None,
    step_s: int = STEP_S,
    progress: Callable[[str, int, int | None], None] | None = None,
) -> Metrics:
    """Ask a Prometheus server for one fleet's metrics. `select` has label matchers.

    A bearer token is taken from KVSIM_PROMETHEUS_TOKEN. Bad input raises InputError.
    """
    address, asked = _address(url), metrics_query(engine, select, step_s)
    now_s = time.time()
    start_s, end_s = _unix_s(start, now_s, "--from"), _unix_s(end, now_s, "--until")
    times = range(start_s, end_s + 1, step_s)
    if not 1 < len(times) <= MAX_STEPS + 1:
        cause = f"from {date(start_s)} to {date(end_s)} are {max(len(times) - 1, 0):,} steps"
        raise InputError(f"{cause} of {step_s} s; expected 1 to {MAX_STEPS:,}")
    series: list[Series] = []
    samples = 0
    for first in range(0, len(times), POINTS_PER_QUERY):
        part = times[first : first + POINTS_PER_QUERY]
        found = _ask(address, {"query": asked, "start": part[0], "end": part[-1], "step": step_s})
        series += found
        samples += sum(len(each.points) for each in found)
        if samples * len(times) / (first + len(part)) > MAX_SAMPLES:
            cause = f"would give over {MAX_SAMPLES:,} samples"
            raise InputError(f"{cause}; take a shorter period or a longer --step-s", address)
        if progress:
            progress("Fetching", first + len(part), len(times))
    metrics = assemble(series, address)
    first_s, last_s = metrics.start_unix_s, metrics.start_unix_s + metrics.span_s
    if max(first_s - start_s, end_s - last_s) > max(SLACK_S, 2 * step_s):
        cause = f"the reply is partial: it runs only from {date(first_s)} to {date(last_s)}"
        raise InputError(f"{cause}; ask for that period", address)
    return metrics


def _address(url: str) -> str:
    """No message quotes an address that may hold a secret."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise InputError("the server's address starts with http:// or https://, and has a host")
    if "@" in url or parts.query or parts.fragment:
        raise InputError(f"the address takes no user or query; put a token in {TOKEN_VARIABLE}")
    return re.sub(r"(/api/v1(/query(_range)?)?|/graph)?/*$", "", url, count=1)


def _unix_s(moment: Moment, now_s: float, option: str) -> int:
    text = str(moment).strip()
    try:
        if ago := re.fullmatch(r"(?i)now(?:-(\d{1,6})([mhd]))?", text):
            unix_s = now_s - (int(ago[1]) * _SECONDS[ago[2].lower()] if ago[1] else 0)
        elif re.fullmatch(r"\d{10}(\.\d*)?", text):
            unix_s = float(text)
        else:
            parsed = datetime.fromisoformat(text)
            if parsed.tzinfo is None:
                raise InputError("needs a time zone, as in 2026-03-03T09:00Z", option)
            unix_s = parsed.timestamp()
        if not 0 < unix_s < 1e10:
            raise ValueError
    except (ValueError, OverflowError):
        raise InputError("expected 2026-03-03T09:00Z, now-6h or Unix seconds", option) from None
    return int(unix_s)


def _ask(address: str, fields: dict[str, object]) -> list[Series]:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("has a character that no token has", TOKEN_VARIABLE)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = Request(f"{address}/api/v1/query_range?{urlencode(fields)}", headers=headers)
    try:
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S) as reply:
            body = reply.read(_MAX_REPLY_BYTES)
    except HTTPError as error:
        with error:
            body = error.read(2**16)
        if not body.startswith(b'{"status":"error"'):
            hint = "; give the address that it redirects to" * (300 <= error.code < 400)
            hint += f"; check {TOKEN_VARIABLE}" * (error.code in (401, 403))
            raise InputError(f"the query was refused: HTTP {error.code}{hint}", address) from None
    except (OSError, HTTPException, ValueError) as error:
        why = getattr(error, "reason", None) or type(error).__name__
        raise InputError(f"cannot be reached: {why}", address) from None
    try:
        return reply_series(body, address)
    except InputError:
        if not token:
            raise
    return reply_series(body.replace(token.encode(), b"WITHHELD"), address)  # it may quote it
