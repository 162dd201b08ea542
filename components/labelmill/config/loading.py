"""Reads labelmill.yaml."""

import os
import stat
from pathlib import Path

from pydantic import ValidationError

from labelmill.config.schema import Config
from labelmill.config.yaml_files import explained, read_yaml


def load_config(path: str | Path = "labelmill.yaml") -> Config:
    """Read a project's config.

    A project with a `kubernetes` section shares its store among users: the pods, Airflow and whoever runs a command.
    Loading one therefore clears the group's bits in the process's umask.

    Args:
        path: The YAML file. The paths in it are relative to its folder.

    Raises:
        InputError: The file is absent, or has an unknown key or a bad value. The message names it.

    Example:
        >>> load_config("flights-demo/labelmill.yaml").name  # doctest: +SKIP
        'flights'
    """
    path = Path(path).absolute()
    fields = read_yaml(path, "the config", "Name one with -c, or write an example with `labelmill demo`.")
    try:
        config = Config.model_validate(fields)
    except ValidationError as error:
        raise explained(path, error) from None
    config._folder = path.parent
    config.all_rules()  # a mistake in a file of rules is one in the config
    if config.kubernetes:
        _let_the_group_write()
    return config


def _let_the_group_write() -> None:
    """The umask reaches every file, including those that libraries and child processes create."""
    previous = os.umask(stat.S_IRWXO)  # it can only be read by setting it
    os.umask(previous & ~stat.S_IRWXG)
