"""How well a `decision` holds on rows that it was not set on: thresholds.py PROJECT [MEASURE VALUE]

It withholds a third of each day's rows, and runs the days in order. After each, the deployed version scores that day's
withheld rows and the next day's. After every eighth day it also rolls back by two deployments, scores the same rows
again, and undoes that. The project needs a truth.csv, which no run reads.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

import labelmill
from labelmill.cli import app
from labelmill.labels.thresholds import gold_share
from projects import print_heading, print_row

ROLLBACK_EVERY = 8
WITHHOLDING_SEED = 1000  # not the seed that drew the gold, or all of it would be withheld


def withhold(day: Path) -> pd.DataFrame:
    features = pd.read_parquet(day / "features.parquet")
    withheld = features.sample(frac=1 / 3, random_state=WITHHOLDING_SEED)
    features.drop(withheld.index).to_parquet(day / "features.parquet", index=False)
    for file in day.glob("*.csv"):
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
        table[~table.id.isin(withheld.id)].to_csv(file, index=False)
    return withheld


def replay(project: Path) -> pd.DataFrame:
    """A row for each row that was scored. `unchanged` is its flag under the threshold from before the move."""
    config = labelmill.load_config(project / "labelmill.yaml")
    days = sorted((project / "data").iterdir())
    withheld = [withhold(day) for day in days]
    scored = []

    def in_service() -> float | None:
        history = config.repository.history()
        return history.thresholds[history.deployed].value if history.deployed else None

    def score(number: int, move: str, before: float | None) -> None:
        if before is None or in_service() is None:
            return
        for rows, table in zip(["that day", "next day"], withheld[number : number + 2], strict=False):
            found = labelmill.predict(config, table)
            scored.append(found.assign(day=days[number].name, move=move, rows=rows, unchanged=found.score >= before))

    def command(*arguments: str) -> None:
        assert CliRunner().invoke(app, [*arguments, "-c", str(project / "labelmill.yaml")]).exit_code == 0

    for number, day in enumerate(days):
        before = in_service()
        score(number, labelmill.run(config, day.name).status, before)
        deployments = config.repository.history().deployments
        if number % ROLLBACK_EVERY == ROLLBACK_EVERY - 1 and len(deployments) > 2:
            before = in_service()
            command("rollback", "--to", deployments[-3])
            score(number, "rolled back", before)
            command("deploy", deployments[-1])
            command("resume")
    truth = pd.read_csv(project / "truth.csv", index_col="id").label
    return pd.concat(scored).join(truth.rename("truth"), on="id")


def main(project: Path, measure: str = "flag_rate", value: str = "0.02") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns(".labelmill"))
        with (copy / "labelmill.yaml").open("a") as settings:
            settings.write(f"decision: {{{measure}: {value}}}\ntrain: {{baselines: []}}\nvalidation: {{tfdv: skip}}\n")
        scored = replay(copy)
    flags = ["flag", "unchanged"]
    by_day = scored.groupby(["rows", "move", "day", "version"])
    print(by_day[flags].mean().join(by_day.size().rename("size")).to_string(), file=sys.stderr)
    print_heading("Rows of", "Move", "Times", "Rows", "Flagged, %", "With the threshold from before, %")
    for (rows, move), some in scored.groupby(["rows", "move"]):
        print_row(rows, move, some.day.nunique(), len(some), *(_rates(some, flag) for flag in flags))
    for rows, some in scored[scored.move != "rolled back"].groupby("rows"):
        hits = int(some.truth[some.flag].sum())
        precision = gold_share(hits, int(some.flag.sum()))
        print(f"Rows of {rows}: precision {precision}, recall {gold_share(hits, int(some.truth.sum()))}.")


def _rates(scored: pd.DataFrame, flag: str) -> str:
    """Over all the rows, and the range over the days that have enough of them."""
    days = scored.groupby("day")[flag].agg(["mean", "size"]).query("size >= 50")["mean"]
    return f"{100 * scored[flag].mean():.1f} ({100 * days.min():.1f} to {100 * days.max():.1f})"


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
