# /// script
# requires-python = ">=3.11"
# dependencies = ["lightgbm", "numpy", "pandas", "pyarrow", "pyyaml", "scikit-learn"]
# ///
"""Rebuilds the WRENCH and UCI tasks from their public files, as projects that the other scripts load.

It downloads nothing. It builds every task that it can, and exits 1 if there was one that it could not.
"""

import argparse
import sys
from pathlib import Path

from rebuilding import tabular, wrench
from rebuilding.project import Project, RebuildError, write

KNOWN = [*wrench.MEASURED, *tabular.TASKS]


def build(name: str, downloads: Path, seed: int) -> Project:
    if name in tabular.TASKS:
        return tabular.build(name, downloads, seed)
    folders = wrench.find_folders(downloads)
    if name in folders:
        return wrench.build(name, folders[name])
    missing = f"{name}/train.json is not under {downloads}."
    if name not in KNOWN:
        missing += f" A task is one of {', '.join(KNOWN)}, or the name of a WRENCH folder."
    raise RebuildError(f"{missing} WRENCH's folders are published at {wrench.PUBLISHED}")


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, metavar="DOWNLOADS", help="holds the public files, at any depth")
    parser.add_argument("out", type=Path, metavar="OUT", help="gets a project for each task")
    tasks = f"{', '.join(KNOWN)} or another WRENCH folder's name (default: all)"
    parser.add_argument("tasks", nargs="*", type=str.lower, metavar="TASK", help=tasks)
    parser.add_argument("--seed", type=int, default=0, help="for the UCI tasks' splits and noise, and for training")
    arguments = parser.parse_intermixed_args(argv)
    if not arguments.downloads.is_dir():
        parser.error(f"{arguments.downloads} is not a folder. Make it, and put the public files in it.")
    if not 0 <= arguments.seed < 2**32:
        parser.error(f"--seed must be from 0 to {2**32 - 1}, got {arguments.seed}.")
    return arguments


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    names = arguments.tasks or [*KNOWN, *wrench.find_folders(arguments.downloads)]
    status = 0
    for name in dict.fromkeys(names):
        try:
            project = build(name, arguments.downloads, arguments.seed)
            write(project, arguments.out / name, arguments.seed)
        except (RebuildError, OSError) as error:
            if isinstance(error, wrench.NotTextError) and not arguments.tasks:
                print(f"{name}: skipped: {error}")
            else:
                print(f"{name}: not built: {error}", file=sys.stderr)
                status = 1
            continue
        sizes = f"{len(project.truth):,} training rows, {len(project.answers):,} test rows"
        print(f"{name}: {sizes}, {project.votes.shape[1]} sources", *project.notes, sep="; ", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
