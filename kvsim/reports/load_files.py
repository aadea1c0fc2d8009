"""An acceptance test's loads as Mooncake JSONL, with a script that replays them by AIPerf."""

from pathlib import Path

from kvsim.reports.files import replacing
from kvsim.reports.trace_files import save_trace
from kvsim.scenario.errors import InputError
from kvsim.studies.acceptance.accept import Acceptance
from kvsim.studies.acceptance.loads import all_new
from kvsim.traces.trace import Trace

_BLOCK_SIZE = 64  # the usual 512 would lose much of a short shared prefix
_LEAST_BLOCK_SIZE = 16
_FLEET = """\
# Run `on` once against freshly started servers, and `off` after restarting them without caching:
#   vLLM:   --no-enable-prefix-caching   (hits are reported with --enable-prompt-tokens-details)
#   SGLang: --disable-radix-cache        (hits are reported with --enable-cache-report)"""
_HOSTED = """\
# THIS SPENDS MONEY. `off` sends the same lengths and times with all text new, since an automatic
# cache cannot be turned off. The files hold no cache markers: add those that your API needs.
# Run `on` again only after the cache has expired."""
_SCRIPT = """\
#!/bin/sh
# usage: sh replay.sh on|off MODEL URL [more options of aiperf profile]
{advice}
# Then: kvsim accept SCENARIO --measured THIS_FOLDER/results
set -eu
arm=$1 model=$2 url=$3
shift 3
folder=$(dirname "$0")
# Each replay has ids and a seed of its own, so that none warms the cache for another.
case $arm in
  on) seed=0 suffix= ;;
  off) seed=10 suffix={suffix} ;;
  *) echo "expected on or off" >&2; exit 2 ;;
esac
for load in {names}; do
  seed=$((seed + 1))
  aiperf profile --model "$model" --url "$url" --endpoint-type chat --streaming \\
    --input-file "$folder/$load$suffix.jsonl" --custom-dataset-type mooncake_trace \\
    --fixed-schedule --isl-block-size {block_size} --random-seed $seed --use-server-token-count \\
    {extra}--artifact-dir "$folder/results/$load-$arm" "$@"
done
"""


def _block_size(trace: Trace) -> int:
    return trace.block_size if trace.block_size >= _LEAST_BLOCK_SIZE else _BLOCK_SIZE


def save_loads(answer: Acceptance, folder: str | Path) -> list[Path]:
    """Write the four loads and `replay.sh` into a folder, and return the files written."""
    folder, hosted = Path(folder), answer.scenario.provider is not None
    traces = {name: load.sent for name, load in answer.loads.items()}
    if hosted:
        traces |= {f"{name}-uncached": all_new(trace) for name, trace in traces.items()}
    paths = [folder / f"{name}.jsonl" for name in traces]
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made a folder: {error.strerror}", folder) from None
    block_size, first_id = _block_size(answer.trace), 0
    for path, trace in zip(paths, traces.values(), strict=True):
        save_trace(trace, path, block_size=block_size, first_id=first_id)
        first_id += sum(each.input_tokens // block_size + 1 for each in trace.requests)
    script = _SCRIPT.format(
        advice=_HOSTED if hosted else _FLEET,
        suffix="-uncached" * hosted,
        names=" ".join(answer.loads),
        block_size=block_size,
        extra="" if hosted else "--extra-inputs ignore_eos:true ",
    )
    with replacing(folder / "replay.sh", "script", answer.trace.paths) as partial:
        partial.write_text(script, "utf-8")
    return [*paths, folder / "replay.sh"]
