"""Describes the public surface. At a release, `python surface.py > surfaces/RELEASE.json` records it for good."""

import importlib
import inspect
import json
import typing

from pydantic import BaseModel
from typer.main import get_command

from labelmill import Config
from labelmill.cli import app

SUBPACKAGES = ("demo", "encoder", "gate", "ingest", "init", "report", "tables", "training", "validate")
PACKAGES = [
    "labelmill",
    "labelmill_models",
    "labelmill_serving",
    "labelmill_serving.server",
    *(f"labelmill.{name}" for name in SUBPACKAGES),
]
OTHER_NAMES = ["labelmill.cli.app", "labelmill.cli.main", "labelmill_dags.airflow_dag.build_dag"]


def flags():
    """Each command's options and arguments, with their variables and defaults."""
    root = get_command(app)
    found = []
    for name, command in {"": root, **root.commands}.items():
        found.append(name)
        for parameter in command.params:
            default = "required" if parameter.required else f"default {parameter.default}"
            found += [f"{name} {flag}: {default}" for flag in parameter.opts + parameter.secondary_opts]
            if parameter.envvar:
                found.append(f"{name} ${parameter.envvar}")
    return found


def keys(section=Config, prefix=""):
    """Each config key, with its default."""
    found = []
    for name, field in section.model_fields.items():
        types = [field.annotation, *typing.get_args(field.annotation)]
        inner = [kind for kind in types if inspect.isclass(kind) and issubclass(kind, BaseModel)]
        if inner:
            found += keys(inner[0], f"{prefix}{name}.")
        else:
            found.append(f"{prefix}{name}: {'required' if field.is_required() else field.default}")
    return found


def parameters(function):
    """Each parameter as a caller may give it: by name, by its place, or not at all."""
    found = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        found.append(parameter.name)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            found.append(f"{parameter.name} at {place}")
        if parameter.default is not parameter.empty:
            found.append(f"{parameter.name} optional")
    return found


def describe(name, value):
    found = [name]
    if inspect.isfunction(value):
        found += [f"{name}({parameter})" for parameter in parameters(value)]
    if inspect.isclass(value):
        for member, attribute in inspect.getmembers(value):
            function = getattr(attribute, "fget", None) or getattr(attribute, "func", None) or attribute
            is_ours = str(getattr(function, "__module__", "")).startswith("labelmill")
            if is_ours and (member == "__init__" or not member.startswith("_")):
                found += describe(f"{name}.{member}", attribute)
        found += [f"{name}.{field}" for field in getattr(value, "model_fields", {})]
    return found


def exports():
    names = [f"{package}.{name}" for package in PACKAGES for name in importlib.import_module(package).__all__]
    found = []
    for name in names + OTHER_NAMES:
        module, _, attribute = name.rpartition(".")
        found += describe(name, getattr(importlib.import_module(module), attribute))
    return found


PARTS = {"flags": flags, "keys": keys, "exports": exports}

if __name__ == "__main__":
    print(json.dumps({name: sorted(part()) for name, part in PARTS.items()}, indent=0))
