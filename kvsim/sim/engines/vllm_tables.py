"""What one admitted request holds in vLLM's window or state groups, and which of it gets keys.

All such groups of a model follow one rule, so a table stands for each of them. Arguments count
tokens, and attributes count blocks unless they say otherwise.
"""

from kvsim.models.groups import Groups
from kvsim.sim.cache.groups import Group, GroupedPool, Key
from kvsim.sim.engines.sequence import Sequence
from kvsim.sim.ordered import Ranked


class Table(Ranked):
    """While its request is one of the Decoders, it is ranked by the tick of its next change."""

    def __init__(self, sequence: Sequence, pool: GroupedPool, groups: Groups) -> None:
        super().__init__()
        self.sequence = sequence
        self.pool = pool
        self.size = pool.block_size
        self.interval: int = groups.interval_blocks
        self.hit = 0
        self.first = 0  # of the hit's blocks that it needs
        self.junction = 0  # where the full-attention hit ended, if that was further
        self.passed = 0  # a state that the step being built saves in passing
        self.granted_tick = 0
        self.earlier_tokens = 0  # its KV before that grant
        self.settled_tokens = 0  # the part of that which was no longer in flight

    def look_up(self, matched: int, need: int) -> None:
        """Cut a full-attention hit of `matched` blocks down to what the groups can resume from."""
        self.hit = self.pool.usable(self.sequence.chain, matched, need)
        self.first = max(0, self.hit - need)
        self.junction = matched if matched > self.hit else 0

    def wanted(self, start: int, end: int) -> int:
        """The blocks that one group must take to compute these tokens."""
        raise NotImplementedError

    def wanted_in_all(self, start: int, end: int) -> int:
        """The same for the test that the whole request fits."""
        return self.wanted(start, end)

    def chunk(self, start: int, tokens: int, most: int) -> int:
        """How many of these tokens one step may compute, where none computes more than `most`."""
        return tokens

    def must_wait(self) -> bool:
        return False

    def claim(self) -> None:
        self.pool.claim_in_groups(self.sequence.chain, self.first, self.hit)

    def grow(self, start: int, end: int) -> None:
        """It is given these tokens to compute."""

    def save_in_passing(self, start: int, end: int) -> None:
        """The blocks that it wanted for them have been taken."""

    def register(self, start: int, end: int, fresh: int) -> None:
        """Give keys to the chosen blocks among these, which are full.

        A key at `fresh` tokens is new in the step being built.
        """
        raise NotImplementedError

    def trim(self, settled: int) -> None:
        """Let go of what is not needed once so many tokens have been computed."""
        raise NotImplementedError

    def next_trim(self, settled: int) -> int:
        """The first count beyond `settled` at which `trim` may have something to do."""
        raise NotImplementedError

    def release(self, settled: int, finished: bool) -> None:
        raise NotImplementedError

    def blocks(self, tokens: int) -> int:
        return (tokens + self.size - 1) // self.size

    def checkpoints(self) -> list[int]:
        """Where a later request is expected to resume: a resent prompt, a longer one, a sibling."""
        prompt = self.sequence.prompt
        return [(prompt - 1) // self.size, prompt // self.size, self.junction]

    def let_go(self, group: Group, low: int, high: int) -> None:
        self.pool.release_in(group, self.sequence.chain, low, high, self.hit, self.sequence.number)


class WindowTable(Table):
    def __init__(self, sequence: Sequence, pool: GroupedPool, groups: Groups, matched: int) -> None:
        super().__init__(sequence, pool, groups)
        self._reach_tokens: int = groups.window_tokens - 1
        self._need = self.blocks(self._reach_tokens)
        self._most: int = groups.request_blocks
        self.look_up(matched, self._need)
        self._low = self.first  # it holds the blocks from here on
        self._keyed = self.hit  # none from here on has a key

    def wanted(self, start: int, end: int) -> int:
        return self.blocks(end) - self.blocks(start)

    def wanted_in_all(self, start: int, end: int) -> int:
        return max(0, min(self.blocks(end), self._most) - self.blocks(start))

    def register(self, start: int, end: int, fresh: int) -> None:
        low, high, interval = start // self.size, end // self.size, self.interval
        if 0 < interval <= self._need:
            self._register(low, high)
            return
        ends = self.checkpoints()
        if interval:
            ends += range((low // interval + 1) * interval, high + self._need, interval)
        ends.sort()
        for each in ends:
            self._register(max(low, each - self._need), min(high, each))
            low = max(low, each)

    def trim(self, settled: int) -> None:
        self._release_below((settled - self._reach_tokens) // self.size)

    def next_trim(self, settled: int) -> int:
        return (self._low + 1) * self.size + self._reach_tokens

    def release(self, settled: int, finished: bool) -> None:
        self._release_below(self.blocks(self.sequence.kv))

    def _register(self, low: int, high: int) -> None:
        if low < high:
            self._keyed = high
            for group in self.pool.groups:
                self.pool.register_in(group, self.sequence.chain, low, high, self.sequence.number)

    def _release_below(self, end: int) -> None:
        low = self._low
        if end > low:
            self._low = end
            keyed = max(low, min(end, self._keyed))
            self.pool.release_blank((end - keyed) * len(self.pool.groups))
            if keyed > low:
                for group in self.pool.groups:
                    self.let_go(group, low, keyed)


class LoneStateTable(Table):
    """Without prefix caching, a request has one state in each group from start to end."""

    def wanted(self, start: int, end: int) -> int:
        return int(start == 0)

    def trim(self, settled: int) -> None:
        pass

    def next_trim(self, settled: int) -> int:
        return settled + self.size + 1

    def release(self, settled: int, finished: bool) -> None:
        self.pool.release_blank(len(self.pool.groups))


class StateTable(Table):
    """A step leaves its state in the block of its last token. States go by that block's end."""

    def __init__(self, sequence: Sequence, pool: GroupedPool, groups: Groups, matched: int) -> None:
        super().__init__(sequence, pool, groups)
        self.look_up(matched, 1)
        self._in_passing: bool = groups.saves_in_passing
        self._held = [self.hit] if self.hit else []
        self._resume = 0  # the last boundary crossed while decoding
        self._tip = 0  # the last state to which it gave a key

    def wanted(self, start: int, end: int) -> int:
        return int(self.blocks(end) > self.blocks(start)) + int(self._passing(start, end) > 0)

    def chunk(self, start: int, tokens: int, most: int) -> int:
        sequence, size = self.sequence, self.size
        prefill_end = max(sequence.prompt, sequence.length() - 1)
        if start >= prefill_end:
            return tokens
        end = start + tokens
        last = (sequence.length() - 1) // size * size
        of_prompt = (sequence.prompt - 1) // size * size
        if end >= prefill_end and self._passes(
            start, end, of_prompt if of_prompt > start else last
        ):
            last = 0
        if end < prefill_end and (end - end % size > start or size <= most):
            end -= end % size
        for stop in (self.blocks(start) * size, last, self.junction * size):
            if start < stop < end:
                end = stop
        return max(0, end - start)

    def must_wait(self) -> bool:
        """Unlike KV, a state cannot be read in the step that writes it."""
        if self.hit and self.pool.unwritten:
            for group in self.pool.groups:
                if group.first_copy(self._key(self.hit)) in self.pool.unwritten:
                    return True
        return False

    def grow(self, start: int, end: int) -> None:
        if self.blocks(end) > self.blocks(start):
            self._held.append(self.blocks(end))

    def save_in_passing(self, start: int, end: int) -> None:
        self.passed = self._passing(start, end)
        if self.passed:
            self._save(self.passed, unwritten=True)

    def register(self, start: int, end: int, fresh: int) -> None:
        for state in self._held:
            if start < state * self.size <= end and (self.interval or state in self.checkpoints()):
                self._save(state, unwritten=state * self.size == fresh)

    def trim(self, settled: int) -> None:
        held = self._held
        if len(held) < 2:
            return
        self._resume = self._resumable(settled) or self._resume
        needed = self.blocks(settled)
        self._held = [state for state in held if state >= needed or state == self._resume]
        for group in self.pool.groups:
            for state in reversed(held):
                if state not in self._held:
                    self.let_go(group, state - 1, state)

    def next_trim(self, settled: int) -> int:
        return settled + 1 if settled % self.size == 0 else self.blocks(settled) * self.size

    def release(self, settled: int, finished: bool) -> None:
        sequence = self.sequence
        resume = self._resumable(settled)
        if resume > self.hit and resume != self.junction:
            self._save(resume, unwritten=False)
        for group in self.pool.groups:
            if self.passed:
                self.pool.withdraw(group, sequence.chain, self.passed, sequence.number)
            if finished:
                self._supersede(group)
            for state in reversed(self._held):
                self.let_go(group, state - 1, state)
        self.passed = 0

    def _passes(self, start: int, end: int, stop: int) -> bool:
        return self._in_passing and start % self.size == 0 and start < stop < end

    def _passing(self, start: int, end: int) -> int:
        state = ((end if self.interval else self.sequence.prompt) - 1) // self.size
        return state if self._passes(start, end, state * self.size) else 0

    def _resumable(self, settled: int) -> int:
        state = settled // self.size
        in_answer = state > self.sequence.prompt // self.size
        return state if in_answer and not self.interval and state in self._held else 0

    def _key(self, state: int) -> Key:
        return self.sequence.chain.holding(state * self.size - 1), state

    def _save(self, state: int, unwritten: bool) -> None:
        pool, sequence = self.pool, self.sequence
        self._tip = max(self._tip, state)
        for group in pool.groups:
            pool.register_in(group, sequence.chain, state - 1, state, sequence.number)
            copy = group.first_copy(self._key(state)) if unwritten else None
            if copy is not None and copy.owner == sequence.number:
                pool.unwritten.add(copy)

    def _supersede(self, group: Group) -> None:
        """In a conversation that has not branched, the state from two turns back goes first.

        A state that is its own predecessor has been followed already.
        """
        tips = group.tips
        if self.junction:
            tips.pop(self._key(self.junction), None)
        if self._tip in (0, self.hit, self.junction):
            return
        tip, hit = self._key(self._tip), self._key(max(self.hit, 1))
        if not self.hit or hit not in tips:
            tips[tip] = None
        elif (before := tips[hit]) == hit:
            del tips[hit]
            tips[tip] = None
        else:
            tips[hit] = tips[tip] = hit
            if before is not None and tips.pop(before, None) is not None:
                stale = group.first_copy(before)
                if stale is not None:
                    self.pool.supersede(stale)
        if len(tips) > self.pool.blocks + 1:
            group.tips = {key: tips[key] for key in tips if group.first_copy(key) is not None}
