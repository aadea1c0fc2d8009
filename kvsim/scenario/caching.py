"""What a scenario adds to the engines' own caching."""

from kvsim.scenario.fields import Section


class Caching(Section, frozen=True):
    pass
