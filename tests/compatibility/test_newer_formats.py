import json

import pytest

from synthetic import DAYS


@pytest.mark.parametrize(
    "pattern", ["models/churn/history.json", "models/churn/2/metadata.json", "days/*/*02/ingest.json"]
)
def test_a_newer_format_is_refused_and_left_alone(trained, pattern):
    (path,) = trained.config.store_path.glob(pattern)
    path.write_text(json.dumps({"format": 99, "anything": []}))
    before = trained.snapshot()
    assert "Upgrade labelmill" in trained.run(DAYS[1], status=2)["reason"]
    assert trained.snapshot() == before
