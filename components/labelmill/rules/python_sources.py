"""What a Python file's text shows: the files beside it that it imports, and the code that a name depends on."""

import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path


def imported_files(tree: ast.Module, roots: Sequence[Path]) -> dict[Path, str]:
    """The files under `roots` that a module imports, at any depth, each with its top-level module's name."""
    found: dict[Path, str] = {}
    waiting: list[tuple[ast.Module, list[str]]] = [(tree, [])]
    while waiting:
        for parts in _imports(*waiting.pop()):
            for path, package in _files_of(parts, roots):
                if path not in found:
                    found[path] = parts[0]
                    try:
                        waiting.append((ast.parse(path.read_bytes()), package))
                    except SyntaxError:  # importing it says so, with its line
                        continue
    return found


def code_behind(name: str, tree: ast.Module) -> list[str]:
    """The top-level statements that a name's value may depend on, without their comments and layout.

    >>> code_behind("f", ast.parse("A = 1; B = 2\\ndef f(): return A  # one"))
    ['A = 1', 'def f():\\n    return A']
    """
    reached = {name}
    used: set[int] = set()
    effects = [_names_set_by(statement) for statement in tree.body]
    while more := [place for place, names in enumerate(effects) if place not in used and names & reached]:
        used.update(more)
        for place in more:
            reached |= _names_in(tree.body[place])
    return [ast.unparse(tree.body[place]) for place in sorted(used)]


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Assign):
        return set().union(*map(_names_in, statement.targets))
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        return _names_in(statement.target)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):  # such as WORDS.append("free")
        return _names_in(statement.value.func)
    return _names_in(statement)


def _names_in(tree: ast.AST) -> set[str]:
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return names | {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}


def _imports(tree: ast.Module, package: list[str]) -> Iterator[list[str]]:
    """The parts of each dotted name that may be a module's."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def _files_of(parts: list[str], roots: Sequence[Path]) -> Iterator[tuple[Path, list[str]]]:
    """The files that importing a dotted name runs, each with the package that it is in."""
    if parts[0] in sys.stdlib_module_names:
        return
    for root in roots:
        for depth in range(1, len(parts) + 1):
            place = root.joinpath(*parts[:depth])
            if (place / "__init__.py").is_file():
                yield place / "__init__.py", parts[:depth]
            elif place.with_suffix(".py").is_file():
                yield place.with_suffix(".py"), parts[: depth - 1]
