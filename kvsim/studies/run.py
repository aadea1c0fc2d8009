"""What happens to this traffic on this fleet?"""

from pathlib import Path

from kvsim.answer import repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.types import Scenario
from kvsim.sim.results.result import Result
from kvsim.sim.simulation import Progress, simulate
from kvsim.studies.sharing.ranges import with_every_fit

DEMO = Path(__file__).with_name("demo.yaml")


@repeatable
@with_every_fit
def run(
    scenario: Source,
    overrides: Overrides = (),
    *,
    progress: Progress | None = None,
    leaps: bool = True,
) -> Result:
    """Simulate a scenario: a YAML file, a dictionary of the same shape, or a Scenario.

    `overrides` maps dotted keys to values, as `--set` does. Bad input raises InputError.
    """
    document = load_document(scenario, overrides)
    try:
        return simulate(document.convert(Scenario), progress, leaps)
    except InputError as error:
        raise document.locate(error) from None


def demo(overrides: Overrides = (), *, progress: Progress | None = None) -> Result:
    """Simulate the bundled example: an hour of chat on a fleet that is rolled."""
    return run(DEMO, overrides, progress=progress)
