import numpy as np
import pyarrow as pa

from labelmill_serving import scorer as scoring
from synthetic import make_rows


def test_texts_are_batched_by_length_and_each_score_returns_to_its_row(two_days, monkeypatch):
    scorer = two_days.repository.scorer("2")
    features = make_rows(60, seed=3)[0]
    features.loc[::3, "note"] += " thanks" * 50
    rows = pa.table(features)
    one_by_one = np.concatenate([scorer.score(rows[row : row + 1]) for row in range(len(rows))])

    long_in_each_batch = []
    run_batch = scorer._run_batch

    def counting(batch):
        long_in_each_batch.append(sum(len(text) > 100 for text in batch["note"]))
        return run_batch(batch)

    monkeypatch.setattr(scoring, "BATCH_ROWS", 20)
    monkeypatch.setattr(scorer, "_run_batch", counting)
    np.testing.assert_allclose(scorer.score(rows), one_by_one, atol=scoring.TOLERANCE)
    assert long_in_each_batch == [0, 0, 20]
