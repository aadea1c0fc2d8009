"""`kvsim calibrate`, whole process, on six runs of each dense model in llm-benchmaq."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import measure

KVSIM = str(Path(sys.executable).with_name("kvsim"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds measurements/")
    raw = parser.parse_args().data / "measurements/benchmaq-vllm/raw"
    print("| Model | CPU s | Peak MiB |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for model in ("Llama-3.1-70B", "Qwen3-32B", "Qwen3-8B"):
            options = f"--engine vllm --model {model} --gpu H100 --tp 8 --cache cold -o".split()
            runs, profile = str(raw / model / "fit"), str(Path(folder, "profile.yaml"))
            usage = measure([KVSIM, "calibrate", runs, *options, profile])
            print(f"| {model} | {usage.cpu_s:.1f} | {usage.peak_mib:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
