"""The one list of the methods that a day trains. The config, the graph, the gate and the report all follow it."""

from dataclasses import dataclass

from labelmill_serving import InputError


@dataclass(frozen=True)
class Method:
    name: str  # in the config, the commands and the store
    estimator: str  # its class in labelmill_models, by name because importing that starts TensorFlow
    title: str
    colour: str  # in the report's charts


TEACHER = Method(name="sdm", estimator="SDM", title="the SDM teacher", colour="#5bb0d9")
BASELINES = (
    Method(name="cvl", estimator="CVL", title="the CVL baseline", colour="#8f5bb5"),
    Method(name="vote", estimator="Vote", title="the plain-vote baseline", colour="#7a8591"),
)
METHODS = {method.name: method for method in (TEACHER, *BASELINES)}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"there is no method {name!r}. The methods are {', '.join(METHODS)}.")
    return METHODS[name]
