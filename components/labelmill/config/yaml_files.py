"""Reads the config's YAML files, and words the mistakes in them."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from labelmill.config.data import PATH, TABLES
from labelmill.config.rules import Rule, RuleList, check_rules
from labelmill_serving import InputError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_document(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):  # a file of rules
            _keep_as_written(node, set())
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == "rules" and not isinstance(value, yaml.ScalarNode):
                    _keep_as_written(value, set())
        return super().construct_document(node)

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


def _keep_as_written(node: yaml.Node, seen: set[yaml.Node]) -> None:
    """Every value in a rule is text, though YAML would read no, on, 007 and 1.10 as something else."""
    if node in seen:
        return
    seen.add(node)
    if isinstance(node, yaml.ScalarNode):
        if node.value:
            node.tag = _Loader.DEFAULT_SCALAR_TAG
        return
    for child in node.value:
        _keep_as_written(child[1] if isinstance(node, yaml.MappingNode) else child, seen)


def read_yaml(path: Path, what: str, remedy: str) -> Any:
    """`what` and `remedy` are for a file that cannot be read."""
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}. {remedy}") from error
    except yaml.YAMLError as error:
        hint = " Put quotes around a value that starts with {date}." if "{date}" in str(error) else ""
        if not hint and ("regex:" in str(error) or "escape" in str(error)):
            hint = " Put single quotes around a regex."
        _hide_lines_with_urls(error)
        raise InputError(f"{path} is not valid YAML: {error}{hint}") from error


def _hide_lines_with_urls(error: yaml.YAMLError) -> None:
    """The error quotes the lines at fault, and a URL may hold a secret. Their numbers stay."""
    if not isinstance(error, yaml.MarkedYAMLError):
        return
    for mark in (error.context_mark, error.problem_mark):
        if mark and mark.buffer and "://" in mark.buffer.splitlines()[mark.line]:
            mark.buffer = None


def read_rules(path: Path, classes: Sequence[str]) -> list[Rule]:
    """The file holds the list, alone or under `rules:`."""
    if ".py" in path.suffix:
        raise InputError(
            f"rules names {path}, and takes a YAML file. For Python, write rules: [{{python: 'lfs.py:LFS'}}]."
        )
    found = read_yaml(path, "the rules in", "Its path is relative to the config's folder.")
    if isinstance(found, dict) and list(found) == ["rules"]:
        found = found["rules"]
    try:
        rules = TypeAdapter(RuleList).validate_python(found)
        check_rules(rules, classes)
    except ValidationError as error:
        raise explained(path, error, "rules") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return rules


def explained(path: Path, error: ValidationError, *within: str) -> InputError:
    return InputError(f"{path}: " + "\n  ".join(_explain(problem, within) for problem in error.errors()))


def _explain(problem: Any, within: tuple[str, ...]) -> str:
    where = ".".join(str(part) for part in (*within, *problem["loc"]) if part not in (PATH, TABLES))
    if problem["type"] == "missing":
        return f"{where} is required. Add it."
    if problem["type"] == "value_error":
        what = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        what = f"expected keys and values, got {problem['input']!r}."
    else:
        what = f"{problem['msg']}, got {problem['input']!r}."
    return f"{where}: {what}" if where else what
