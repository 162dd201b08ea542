"""How well a `decision` holds on rows that come after it was set: thresholds.py PROJECT [MEASURE VALUE]

It runs a project's days in order, and after each scores the next day's rows with the deployed version. Two days before
the end it rolls back to the first version that gold promoted. The project needs a truth.csv, which no run reads.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import labelmill
from labelmill.cli import app
from labelmill.labels.thresholds import gold_share
from projects import print_heading, print_row


def replay(project: Path) -> pd.DataFrame:
    """A row for each row that was scored."""
    config = labelmill.load_config(project / "labelmill.yaml")
    days = sorted((project / "data").iterdir())
    truth = pd.read_csv(project / "truth.csv", index_col="id").label
    scored = []
    for day, following in itertools.pairwise(days):
        move = labelmill.run(config, day.name).status
        if day == days[-3]:
            events = config.repository.history().events
            first = next(event for event in events if event.action == "promoted" and event.metric == "gold_auc")
            command = ["rollback", "--to", str(first.version), "-c", str(project / "labelmill.yaml")]
            assert CliRunner().invoke(app, command).exit_code == 0
            move = "rolled back"
        history = config.repository.history()
        threshold = history.thresholds[str(history.deployed)]
        rows = labelmill.predict(config, next(following.glob("features.*"))).to_pandas()
        rows = rows.assign(day=day.name, move=move, threshold=threshold.value, label=truth[rows.id].to_numpy())
        scored.append(rows)
        print(day.name, move, threshold.summary, threshold.problem or "", file=sys.stderr, flush=True)
    return pd.concat(scored).dropna(subset="threshold")


def main(project: Path, measure: str = "flag_rate", value: str = "0.02") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns(".labelmill"))
        with (copy / "labelmill.yaml").open("a") as settings:
            settings.write(f"decision: {{{measure}: {value}}}\ntrain: {{baselines: []}}\n")
        rows = replay(copy)
    rows["flag"] = rows.flag.astype(bool)
    rows["fixed"] = rows.score >= rows.threshold.iloc[0]
    days = rows.groupby(["day", "move", "version"])[["threshold", "flag", "fixed"]].mean().reset_index()
    print_heading("Day", "Move", "Version", "Threshold", "Flagged next day, %", "With the first threshold, %")
    for day in days.itertuples():
        print_row(day.day, day.move, day.version, f"{day.threshold:.3f}", 100 * day.flag, 100 * day.fixed)
    print()
    print_heading("Next day, after", "Days", "Flagged, %: median (range)", "With the first threshold")
    for move, some in days.groupby("move"):
        print_row(move, len(some), _spread(some.flag), _spread(some.fixed))
    hits = int((rows.flag & (rows.label == 1)).sum())
    print(f"\nFlagged {rows.flag.mean():.2%} of {len(rows)} rows.")
    print(f"Precision {gold_share(hits, int(rows.flag.sum()))}, recall {gold_share(hits, int(rows.label.sum()))}.")


def _spread(shares: pd.Series) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*np.percentile(100 * shares, [50, 0, 100]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
