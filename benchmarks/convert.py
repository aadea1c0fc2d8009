"""Converting the WEKA sessions, and loading the result, beside parsing them with `json`."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import side_by_side

PARSE = """
import gc, json, pathlib, sys
gc.disable()
for path in pathlib.Path(sys.argv[1]).rglob("*.json"):
    json.loads(path.read_bytes())
"""
LOAD = """
import sys, time
from kvsim import read_traffic
start = time.process_time()
read_traffic(sys.argv[1])
first = time.process_time()
read_traffic(sys.argv[1])
print(first - start, time.process_time() - first)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the unpacked sessions")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    python = [sys.executable, "-P"]
    with TemporaryDirectory() as folder:
        converted = Path(folder, "weka.parquet")
        commands = [
            [*python, "-c", PARSE, arguments.folder],
            [*python, "-m", "kvsim", "trace", "convert", arguments.folder, "-o", str(converted)],
            [*python, "-c", LOAD, str(converted)],
        ]
        parse, convert, load = side_by_side(commands, arguments.repeats)
        print(f"Converted file: {converted.stat().st_size / 1e6:.2f} MB")
    first_s, again_s = map(float, load.output.split())
    for name, cpu_s in (
        ("json parses it, whole process", parse.cpu_s),
        (f"kvsim converts it, whole process ({convert.peak_mib:.0f} MiB)", convert.cpu_s),
        ("kvsim loads the result, importing pyarrow", first_s),
        ("kvsim loads it again", again_s),
    ):
        print(f"{name:<46} {cpu_s:5.2f} s CPU, {cpu_s / parse.cpu_s:.3f} of json's")


if __name__ == "__main__":
    main()
