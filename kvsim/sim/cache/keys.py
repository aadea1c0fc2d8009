"""A cache key is a chain and a variant of it: a salt, an adapter or a version of a prefix."""

from kvsim.traces.tree import Chain


class Variant:
    """A copy of the prefix tree that differs from it after its first `shared_tokens` tokens.

    Chains are copied when first asked for, so a variant can be added in the middle of a run.
    """

    def __init__(self, shared_tokens: int = 0) -> None:
        self._shared_tokens = shared_tokens
        self._copies: dict[Chain, Chain] = {}

    def of(self, chain: Chain) -> Chain:
        copy = self._copies.get(chain)
        if copy is None:
            fork = self._shared_tokens
            if chain.start > fork:
                copy = Chain(self.of(chain.parent), chain.start)
            else:
                copy = Chain(chain.holding(fork - 1) if fork else None, fork)
            self._copies[chain] = copy
        return copy
