"""A rollout plan, with the command that patches a manifest to it."""

import json
import shlex

from kvsim.reports import rollout_plan
from kvsim.reports.wording import View
from kvsim.studies.manifests.patches import RolloutPatch


def view(answer: RolloutPatch) -> View:
    summary, plan = answer.summary, rollout_plan.view(answer)
    if not (summary.patch and plan.command):
        return plan
    space = ["-n", summary.namespace] if summary.namespace else []
    words = ["kubectl", "patch", summary.resource, *space, "--type", "json"]
    patch = shlex.join([*words, "-p", json.dumps(summary.patch)])
    replay = "# {}: {}".format(*plan.command)
    return plan._replace(command=("The plan as a patch", f"{patch}\n{replay}"))
