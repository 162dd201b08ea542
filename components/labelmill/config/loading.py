"""Reads labelmill.yaml, and words the mistakes in it."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from labelmill.config.data import PATH, TABLES
from labelmill.config.schema import Config
from labelmill_serving import InputError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if key.value == "classes" and isinstance(value, yaml.SequenceNode):  # no, 007 and 1.10 stay as written
                for name in value.value:
                    if isinstance(name, yaml.ScalarNode):
                        name.tag = self.DEFAULT_SCALAR_TAG
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: str | Path = "labelmill.yaml") -> Config:
    """Read a project's config.

    Args:
        path: The YAML file. The paths in it are relative to its folder.

    Raises:
        InputError: The file is absent, or has an unknown key or a bad value. The message names it.

    Example:
        >>> load_config("flights-demo/labelmill.yaml").name  # doctest: +SKIP
        'flights'
    """
    path = Path(path).absolute()
    try:
        config = Config.model_validate(yaml.load(path.read_bytes(), _Loader))
    except OSError as error:
        raise InputError(
            f"cannot read the config {path}: {error.strerror}. "
            "Name one with -c, or write an example with `labelmill demo`."
        ) from error
    except yaml.YAMLError as error:
        hint = " Put quotes around a value that starts with {date}." if "{date}" in str(error) else ""
        raise InputError(f"{path} is not valid YAML: {error}{hint}") from error
    except ValidationError as error:
        raise InputError(f"{path}: " + "\n  ".join(map(_explain, error.errors()))) from None
    config._folder = path.parent
    return config


def _explain(problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"] if part not in (PATH, TABLES))
    if problem["type"] == "missing":
        return f"{where} is required. Add it."
    if problem["type"] == "value_error":
        what = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        what = f"expected keys and values, got {problem['input']!r}."
    else:
        what = f"{problem['msg']}, got {problem['input']!r}."
    return f"{where}: {what}" if where else what
