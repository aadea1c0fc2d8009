"""A trace as Mooncake JSONL, which load generators replay against real servers."""

from typing import IO

from msgspec.json import encode

from kvsim.scenario.units import PS_PER_MS
from kvsim.traces.reuse import chains_of, path_of
from kvsim.traces.trace import Trace
from kvsim.traces.tree import Chain


def write_mooncake(trace: Trace, file: IO[bytes], block_size: int, first_id: int = 0) -> int:
    """Write a chained id for each block of each prompt. Returns the tokens that an id repeats."""
    # A block is named by the chain of its last token, and so by all that comes before it.
    whole: dict[tuple[int, Chain], list[int]] = {}
    partial: dict[tuple[int, Chain, int], int] = {}
    count, hit_tokens = first_id, 0
    for request, last in zip(trace.requests, chains_of(trace, False), strict=True):
        length, known = request.input_tokens, count
        path = path_of(last, length)
        ids: list[int] = []
        for step, chain in enumerate(path):
            end = path[step + 1].start if step + 1 < len(path) else length
            own = whole.setdefault((request.salt, chain), [])
            blocks = end // block_size - len(ids)
            new = max(0, blocks - len(own))
            own.extend(range(count, count + new))
            count += new
            ids.extend(own[:blocks])
        if length % block_size:
            ids.append(partial.setdefault((request.salt, path[-1], length), count))
            count += ids[-1] == count
        hit_tokens += min(length, (len(ids) - (count - known)) * block_size)
        row = {
            "timestamp": (request.arrival_ps + PS_PER_MS // 2) // PS_PER_MS,
            "input_length": length,
            "output_length": request.output_tokens,
            "hash_ids": ids,
        }
        file.write(encode(row) + b"\n")
    return hit_tokens
