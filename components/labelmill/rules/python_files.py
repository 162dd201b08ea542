"""Imports a user's Python file of rules, and keeps what it does apart from the rest of the process."""

import ast
import contextlib
import functools
import hashlib
import importlib
import os
import sys
import traceback
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from labelmill.rules.columns import RuleError
from labelmill.rules.python_sources import imported_files
from labelmill.store.fingerprints import digest

_watchers: list[set[str]] = []  # each gathers the files that are opened for reading


class PythonFile:
    """A file that is run afresh, with the files beside it that it imports. `folder` is the config's."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder.resolve()
        self.path = (self._folder / Path(name).expanduser()).resolve()
        self._roots = list(dict.fromkeys([self.path.parent, self._folder]))
        self._module = types.ModuleType(f"labelmill_rules_{self.path.stem}")
        self._module.__file__ = str(self.path)
        self._modules = {self._module.__name__: self._module}
        try:
            source = self.path.read_bytes()
        except OSError as error:
            raise RuleError(
                f"cannot read the rules in {self.path}: {error.strerror}. Its path is relative to the config's folder."
            ) from None
        self._imports: dict[Path, str] = {}
        try:
            self.tree = ast.parse(source, str(self.path))
            self._imports = imported_files(self.tree, self._roots)
            with self.entered(), _files_read() as read:
                exec(compile(source, self.path, "exec", dont_inherit=True), vars(self._module))
        except (Exception, SystemExit) as error:
            raise RuleError(f"{name} could not be imported: {describe_error(error, self.files)}") from None
        inputs = {*self._imports, *filter(self._is_data, map(self._folder.joinpath, read))}
        self.checksum = digest(hashlib.sha256(source).hexdigest(), sorted(map(_checksum, inputs)))

    @property
    def names(self) -> dict[str, Any]:
        return vars(self._module)

    @property
    def files(self) -> set[str]:
        """Its own, and those beside it that it imports."""
        return {str(path) for path in [self.path, *self._imports]}

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """While its code runs, it has its own modules and the config's folder, and what it prints goes to stderr."""
        packages = {self._module.__name__, *self._imports.values()}
        displaced = _take_modules(packages)
        sys.modules.update(self._modules)
        before = (sys.path, sys.dont_write_bytecode)
        sys.path = [*map(str, self._roots), *sys.path]
        sys.dont_write_bytecode = True  # the cache would miss an edit that is made within the same second
        importlib.invalidate_caches()
        try:
            with contextlib.chdir(self._folder), printing_to_stderr():
                yield
        finally:
            sys.path, sys.dont_write_bytecode = before
            self._modules = _take_modules(packages)
            sys.modules.update(displaced)

    def _is_data(self, path: Path) -> bool:
        """Whether a file that was read on import is the project's own, such as a list of words."""
        is_installed = "site-packages" in path.parts or path.is_relative_to(Path(os.__file__).parent)
        is_near = any(path.is_relative_to(root) for root in self._roots)
        return is_near and not is_installed and path.suffix not in (".py", ".pyc") and path.is_file()


def describe_error(error: BaseException, files: Collection[str]) -> str:
    """The cause, and the last line in one of `files` on the way to it."""
    if isinstance(error, SyntaxError) and error.filename in files:
        return f"SyntaxError: {error.msg} ({error.filename}, line {error.lineno})."
    cause = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return f"{cause[:300].rstrip('.')}{line_of(error, files)}."


def line_of(error: BaseException, files: Collection[str]) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""


@contextlib.contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Also for what compiled code and other programs print."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def _take_modules(packages: set[str]) -> dict[str, types.ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


@contextlib.contextmanager
def _files_read() -> Iterator[set[str]]:
    _watch_opening()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@functools.cache  # an audit hook cannot be removed, so there is only ever one
def _watch_opening() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(os.fsdecode(path))

    sys.addaudithook(hook)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
