"""The engine that a manifest starts, and its GPUs."""

import re
from typing import Any

from kvsim.models.gpus import known_gpu
from kvsim.scenario.errors import InputError
from kvsim.scenario.launch import Launch, parse_command
from kvsim.studies.manifests.objects import Field
from kvsim.studies.manifests.servers import Server

_GPU_LABEL = re.compile(r"gpu[./-](product|name|model|class|type)$|accelerator$|com/(model|class)$")
_TP = "tensor_parallel_size"
_PARALLELISM = {"tensor": _TP, "pipeline": "pipeline_parallel_size", "data": "data_parallel_size"}
_READ_ELSEWHERE = ("--shutdown-timeout",)


def launch_of(server: Server, command: str | None) -> Launch:
    if command:
        return parse_command(command)
    if re.search(r"--backend[= ]huggingface", server.line):
        raise server.container.error("runs Transformers, not vLLM")
    try:
        return parse_command(server.line)
    except InputError as error:
        cause = f"its launch line {error.cause}; --command can stand in for it"
        raise server.container.error(cause) from None


def engine_of(server: Server, launch: Launch, unused: list[str]) -> dict[str, Any]:
    """A value that comes from the environment is left out, and named beside every result."""
    flags = {name: value for name, value in launch.flags.items() if "$" not in str(value)}
    parallelism = server.spec["parallelism"]
    for key, name in _PARALLELISM.items():
        if parallelism[key]:
            flags.setdefault(name, parallelism[key].whole(1))
    if parallelism["expert"].text == "true":
        flags["enable_expert_parallel"] = True
    gpus = gpus_of(server)
    if (
        _TP not in flags
        and gpus > 1
        and (_TP in launch.flags or server.container.path[-1] == "model")
    ):
        flags[_TP] = gpus // int(flags.get("data_parallel_size", 1)) or 1
        unused.append(f"No tensor-parallel size could be read; the GPUs suggest {flags[_TP]}.")
    elif gpus or _TP not in launch.flags:
        flags.setdefault(_TP, 1)
    hidden = ["--" + name.replace("_", "-") for name in launch.flags if name not in flags]
    if hidden:
        unused.append(
            f"Variables are not expanded, so these have their defaults: {', '.join(hidden)}."
            " Put their values in engine.flags, and take them out of engine.unmodelled."
        )
    unmodelled = [each for each in launch.unmodelled if each not in _READ_ELSEWHERE]
    if unmodelled:
        unused.append(f"Not modelled: {', '.join(unmodelled)}.")
    return {
        "kind": launch.kind,
        "version": launch.version,
        "model": _model(server, launch.model),
        "gpu": _gpu_type(server.pod, unused),
        "flags": flags,
        "unmodelled": unmodelled + hidden,
    }


def gpus_of(server: Server) -> int:
    """Of one replica; 0 if it asks for none by name."""
    count = _requested(server.container)
    group = server.spec["leaderWorkerTemplate"]
    workers = group["workerTemplate"]["spec"]["containers"]
    return count + max(0, group["size"].whole(1) - 1) * sum(map(_requested, workers))


def _requested(container: Field) -> int:
    amounts = container["resources"]["limits"], container["resources"]["requests"]
    gpus = [each[name] for each in amounts for name in each.names() if name.endswith("/gpu")]
    return gpus[0].whole(0) if gpus else 0


def _model(server: Server, named: str | None) -> str | None:
    """KServe downloads the model into a folder, and starts the engine on that."""
    if not named or named.startswith("/"):
        for uri in (server.spec["model"][key].text for key in ("uri", "storageUri")):
            if found := re.fullmatch(r"hf://([\w.-]+/[\w.-]+)(:[\w.-]+)?", uri):
                return found[1]
    return None if "$" in (named or "") else named


def _gpu_type(pod: Field, unused: list[str]) -> str | None:
    selector = pod["nodeSelector"]
    labels = [selector[key].name for key in selector.names() if _GPU_LABEL.search(key)]
    required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    for term in required["nodeSelectorTerms"]:
        for rule in term["matchExpressions"]:
            if rule["operator"].text == "In" and _GPU_LABEL.search(rule["key"].text):
                labels += [each.name for each in rule["values"]]
    try:
        gpus = {known_gpu(label) for label in labels}
    except InputError:  # a label that fits two cards
        gpus = set()
    if len(gpus) == 1 and (gpu := gpus.pop()):
        return gpu.name
    if labels:
        unused.append(f"The node labels do not settle the GPU type: {', '.join(labels[:8])}.")
    return None
