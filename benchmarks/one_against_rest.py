"""Two-class projects from the many-class ones: one_against_rest.py FOLDER OUT [PLACE].

The class at PLACE in each project's list, by default 1, is positive. A vote for any other class is negative.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import yaml

from projects import MANY_CLASS


def convert(project: Path, out: Path, place: int) -> None:
    config = yaml.safe_load((project / "labelmill.yaml").read_text())
    classes = config["data"].pop("classes")
    numbers = {name: str(int(name == classes[place])) for name in classes}
    shutil.copytree(project, out, ignore=shutil.ignore_patterns(".labelmill"))
    (out / "labelmill.yaml").write_text(yaml.safe_dump(config))
    for path in out.rglob("*.csv"):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        labels = table.columns.difference(["id", "source"])
        table[labels] = table[labels].replace(numbers)
        table.to_csv(path, index=False)


if __name__ == "__main__":
    folder, out, *place = sys.argv[1:]
    for name in MANY_CLASS:
        convert(Path(folder) / name, Path(out) / name, int(place[0]) if place else 1)
