import numpy as np
import pandas as pd
import pytest

from synthetic import DAYS, make_rows


def table(random, rows):
    """Columns of the shapes that a divergence on equal-width bins misjudges."""
    return pd.DataFrame(
        {
            "heavy": random.lognormal(0, 2.5, rows),
            "normal": random.normal(size=rows),
            "flag": (random.random(rows) < 0.001).astype(int),
            "sentinel": np.where(random.random(rows) < 0.8, -1, random.integers(900, size=rows)),
            "job": random.choice(list("abcdefghijkl"), rows, p=np.arange(1, 13) / 78),
            "postcode": [f"p{code}" for code in random.zipf(1.3, rows)],
        }
    )


def drifted(project, before, after):
    for day, features in zip(DAYS, [before, after], strict=False):
        _, votes, _ = make_rows(len(features))
        project.write(day, features=features.assign(id=votes.id), votes=votes)
        verdict = project.check(day)
    return {finding.subject for finding in verdict.findings if finding.code in ("drift", "anomaly")}


@pytest.mark.parametrize("rows", [200, 1000])
def test_at_most_one_random_split_in_twenty_warns(project, rows):
    random = np.random.default_rng(rows)
    assert sum(bool(drifted(project, table(random, rows), table(random, rows))) for _ in range(20)) <= 1


SHIFTS = {
    "five deviations, with an outlier on each day": ("normal", lambda values: values + 5),
    "half a deviation": ("normal", lambda values: values + 0.5),
    "twice the spread": ("normal", lambda values: values * 2),
    "a third missing": ("normal", lambda values: values.where(values.index % 3 != 1)),
    "a flag that becomes common": ("flag", lambda values: (values.index % 5 == 0).astype(int)),
    "a flag that turns negative": ("flag", lambda values: values - 1),
    "another unit": ("heavy", lambda values: values * 100),
    "a renamed category": ("job", lambda values: values.replace("l", "L")),
}


@pytest.mark.parametrize("tfdv", ["skip", "require"])
@pytest.mark.parametrize("shift", SHIFTS)
def test_a_real_shift_warns_with_or_without_tfdv(project, shift, tfdv):
    project.configure(validation={"tfdv": tfdv})
    random = np.random.default_rng(0)
    before = table(random, 1000)
    after = table(random, 1000)
    column, change = SHIFTS[shift]
    after[column] = change(after[column])
    for day in (before, after):
        day.loc[0, "normal"] = 1e6
    assert drifted(project, before, after) == {column}


def test_a_flag_that_goes_from_one_row_in_a_thousand_to_none_is_no_drift(project):
    project.configure(validation={"tfdv": "require"})
    before = table(np.random.default_rng(0), 1000).assign(flag=[1] + [0] * 999)
    assert drifted(project, before, before.assign(flag=0)) == set()
