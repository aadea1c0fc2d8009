"""Which object of the manifests runs the engine, and where each kind keeps its pods."""

from collections.abc import Iterator
from typing import NamedTuple

from kvsim.scenario.errors import InputError
from kvsim.studies.manifests.lines import launch_line
from kvsim.studies.manifests.objects import Field, referred, title

KINDS = ("Deployment", "LeaderWorkerSet", "Rollout", "InferenceService", "LLMInferenceService")


class Server(NamedTuple):
    resource: Field
    holder: Field  # of the pods' template: the resource, or the Deployment of a `workloadRef`
    pod: Field
    container: Field
    line: str

    @property
    def kind(self) -> str:
        return self.resource["kind"].text

    @property
    def spec(self) -> Field:
        spec = self.resource["spec"]
        return spec["predictor"] if self.kind == "InferenceService" else spec


def find_server(objects: list[Field], wanted: str | None) -> Server:
    servers = [server for each in objects for server in _servers(each, objects)]
    taken_over = [each.holder for each in servers if each.holder is not each.resource]
    servers = [each for each in servers if each.resource not in taken_over]
    where = ", ".join(dict.fromkeys(str(each.file) for each in objects))
    if not servers:
        kinds = f"{', '.join(KINDS[:-1])} or {KINDS[-1]}"
        cause = f"no {kinds} there starts vLLM or SGLang by its command, args or image"
        raise InputError(f"{cause}; give the launch line in --command, without the file", where)
    chosen = [each for each in servers if wanted in (None, each.resource["metadata"]["name"].text)]
    if len(chosen) != 1:
        names = ", ".join(title(each.resource) for each in servers[:20])
        many = "several engines run there" if chosen else "no engine there has that name"
        raise InputError(f"{many}; --deployment takes the name of one: {names}", where)
    return chosen[0]


def _servers(resource: Field, objects: list[Field]) -> Iterator[Server]:
    kind, holder = resource["kind"].text, resource
    if kind not in KINDS:
        return
    spec = resource["spec"]
    if reference := spec["workloadRef"]:
        holder = next((each for each in objects if referred(reference, resource, each)), resource)
        if holder is resource:
            raise reference.error("names an object that is not among the files")
    implied: Field | None = None
    if kind == "InferenceService":
        pod = spec["predictor"]
        if pod["model"]["modelFormat"]["name"].text.lower() in ("huggingface", "vllm"):
            implied = pod["model"]
    elif kind == "LLMInferenceService":
        pod = spec["template"]
        implied = next(iter(pod["containers"]), pod["containers"])
    elif kind == "LeaderWorkerSet":
        group = spec["leaderWorkerTemplate"]
        pod = (group["leaderTemplate"] or group["workerTemplate"])["spec"]
    else:
        pod = holder["spec"]["template"]["spec"]
    for container in pod["containers"] if implied is None else [implied]:
        if line := launch_line(container, implied is not None):
            yield Server(resource, holder, pod, container, line)
