"""The time between a client and the scheduler: HTTP, tokenising and the server's event loop.

The delay of the way back is counted here too, since no client can tell the two apart.
"""

from math import log
from random import Random

from kvsim.models.profile import FrontEndCost
from kvsim.scenario.units import PS_PER_MS


class FrontEnd:
    def __init__(self, cost: FrontEndCost, random: Random, blocks_output: bool) -> None:
        self._blocks_output = blocks_output
        self._serial_ps: float = cost.serial_ms * PS_PER_MS
        self._serial_token_ps: float = cost.serial_per_token_ms * PS_PER_MS
        self._delay_ps: float = cost.delay_ms * PS_PER_MS
        self._token_ps: float = cost.per_token_ms * PS_PER_MS
        self._running_ps: float = cost.per_running_ms * PS_PER_MS
        self._jitter: float = cost.jitter
        self._draw = random.random
        self._free_ps = 0

    def returned_ps(self, now_ps: int) -> int:
        """When a token gets out. SGLang tokenises on the thread that also sends the answers."""
        return max(now_ps, self._free_ps) if self._blocks_output else now_ps

    def passed_ps(self, now_ps: int, prompt_tokens: int, running: int) -> int:
        """When a request reaches the scheduler: after a queue for one thread, and a delay."""
        serial_ps = int(self._serial_ps + self._serial_token_ps * prompt_tokens)
        self._free_ps = max(self._free_ps, now_ps) + serial_ps
        draw: float = self._draw()
        luck = 1 - self._jitter - self._jitter * log(1 - draw)  # 1 on average
        loop_ps = (self._delay_ps + self._running_ps * running) * luck
        return self._free_ps + int(loop_ps + self._token_ps * prompt_tokens)
