"""The least that a team would write in place of labelmill: snorkel_lightgbm.py PROJECT, for two unnamed classes.

It reads the day, fits Snorkel's label model, encodes the rows, fits LightGBM on the likelier label and saves it. It
validates, compares and reports nothing. It needs snorkel, lightgbm and pyarrow, and none of labelmill.
"""

import sys
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder
from snorkel.labeling.model import LabelModel

DATE = "2026-01-01"


def main(project: Path) -> None:
    rows = pd.read_parquet(project / "data" / DATE / "features.parquet").set_index("id")
    table = pd.read_csv(project / "data" / DATE / "votes.csv")
    table = table.pivot(index="id", columns="source", values="label") if "source" in table else table.set_index("id")
    votes = table.reindex(rows.index).fillna(-1).to_numpy(int)
    voted = votes.max(axis=1) >= 0

    label_model = LabelModel(cardinality=2, verbose=False)
    label_model.fit(votes[voted], seed=0, progress_bar=False)
    labels = label_model.predict_proba(votes[voted]).argmax(axis=1)

    categories = [name for name in rows.select_dtypes(exclude="number") if name != "text"]
    parts = [(OneHotEncoder(handle_unknown="ignore"), categories)]
    if "text" in rows:
        parts.append((TfidfVectorizer(), "text"))
    features = make_column_transformer(*parts, remainder="passthrough").fit_transform(rows[voted])
    LGBMClassifier(verbose=-1).fit(features, labels).booster_.save_model(project / "model.txt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
