"""Which column of a table holds what."""

import re
from typing import NamedTuple

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.tables import Columns
from kvsim.traces.tables.delimited import title

# The titles of each field of Columns, best first, without their underscores and units.
_TITLES = {
    "time": "arrival arrivaltime arrivedat starttime startedat start requesttime receivedat"
    " requestreceived timestampstart starttimestamp timestamp time datetime ts createdat created"
    " createdtime t",
    "date": "date",
    "end": "endtime endedat end finishedat finishtime completedat timestampend endtimestamp",
    "duration": "duration e2e duratione2e elapsedtime elapsed"
    " latency e2elatency totaltime responsetime requestduration",
    "ttft": "ttft timetofirsttoken firsttokenlatency",
    "input": "inputtokenstotal totalinputtokens prompttokens inputtokens inputlength promptlength"
    " inputlen promptlen contexttokens requesttokens numprompttokens numinputtokens"
    " numprefilltokens prompttokencount inputtokencount tokensin tokensprompt isl",
    "output": "completiontokens outputtokens outputlength outputlen completionlength"
    " generatedtokens responsetokens responselength numoutputtokens numgeneratedtokens"
    " numdecodetokens candidatestokencount outputtokencount tokensout tokenscompletion osl",
    "reasoning": "reasoningtokens reasoningoutputtokens",
    "cached": "cachereadinputtokens cachereadinputtokencount cachedtokens cachedinputtokens"
    " cachedprompttokens cachereadtokens promptcachehittokens cachedcontenttokencount"
    " inputcachedtokens inputcacheread",
    "cache_write": "cachecreationinputtokens cachewriteinputtokens cachewriteinputtokencount"
    " cachecreationtokens cachewritetokens inputcachecreation",
    "session": "sessionid session conversationid conversation threadid providedsessionid",
    "user": "userid user enduser",
    "tenant": "tenant tenantid teamid team customerid customer orgid organizationid",
    "task": "task tasktype usecase application app logtype",
    "model": "model modelname modelid",
    "adapter": "adapter adaptername adapterid lora loraname loraid loraadapter",
    "replica": "replica replicaid pod podname",
    "status": "status statuscode httpstatus responsecode success",
    "error": "error errormessage errortype errorcode iserror failed",
    "answer_cache": "responsecachehit answercachehit cachehit cachestatus",
    "images": "numimages imagecount",
    "requests": "nummodelrequests numrequests nrequests requestcount requests count",
    "block_ids": "hashids blockids blockhashes totalhashes",
}
_PLAIN = {"input": ["input", "prompt", "in"], "output": ["output", "completion", "response", "out"]}
_TIMES = ("time", "end", "duration", "ttft")
_UNITS = {
    word: words.split()[0]
    for words in (
        "s sec secs seconds",
        "ms msec millis milliseconds",
        "us micros microseconds",
        "ns nano nanos nanoseconds",
    )
    for word in words.split()
}
_FILLERS = {"unix", "epoch", "utc", "in", "iso"}
_MAX_TITLE_CHARS = 200


class Column(NamedTuple):
    position: int
    title: str
    unit: str | None  # of a time, where the title gives it
    stated: bool


def find_columns(header: list[str], stated: Columns) -> dict[str, Column]:
    """By the fields of Columns. A stated title that is not there is left out."""
    titles = [_words(each[:_MAX_TITLE_CHARS]) for each in header]
    leaves = [_words(each[:_MAX_TITLE_CHARS].rpartition(".")[2]) for each in header]
    found = {}
    for field in _TITLES:
        wanted = _squashed(_words(getattr(stated, field) or "none"))
        for position, each in enumerate(titles):
            if wanted != "none" and _squashed(each) == wanted:
                found[field] = Column(position, each, _split(each)[1], True)
                break
    taken = {column.position for column in found.values()}
    for field, known in _TITLES.items():
        if getattr(stated, field) is not None:
            continue
        names = known.split() + _PLAIN.get(field, [])
        ranked = []
        for position, (whole, leaf) in enumerate(zip(titles, leaves, strict=True)):
            for each in (whole, leaf):
                name, unit = _split(each) if field in _TIMES else (_squashed(each), None)
                if name in names and position not in taken:
                    plain = name in _PLAIN.get(field, [])
                    depth = header[position].count(".") if each != whole else 0
                    rank = (plain, depth, names.index(name))
                    ranked.append((rank, Column(position, whole, unit, False)))
        if ranked:
            found[field] = min(ranked, key=lambda pair: pair[0])[1]
    return found


def check_columns(header: list[str], stated: Columns, found: dict[str, Column], where: str) -> None:
    titles = [_words(each[:_MAX_TITLE_CHARS]) for each in header]
    for field in _TITLES:
        wanted, key = getattr(stated, field), f"workload.columns.{field}"
        if field in found:
            if titles.count(found[field].title) > 1:
                raise InputError(f"has more than one column '{found[field].title}'", where)
        elif wanted is not None and wanted.lower() != "none":
            hint = nearest(_words(wanted), [each for each in titles if len(each) <= 60][:40])
            raise InputError(f"{where} has no column '{wanted}'; {hint}", key=key)
        elif field in _PLAIN:
            raise InputError(f"has no column of {field} tokens; name it in {key}", where)


def _words(cell: str) -> str:
    """'startTime (ms)' is 'start_time_ms'."""
    return title(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cell))


def _squashed(words: str) -> str:
    return words.replace("_", "")


def _split(words: str) -> tuple[str, str | None]:
    """A time's name and unit."""
    parts, unit = words.split("_"), None
    while len(parts) > 1 and (parts[-1] in _UNITS or parts[-1] in _FILLERS):
        unit = _UNITS.get(parts.pop(), unit)
    return "".join(parts), unit
