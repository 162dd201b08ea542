import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import yaml

from services import serving
from synthetic import DAYS, make_rows

COMMAND = [sys.executable, Path(__file__).with_name("new_kind.py")]


def test_one_class_takes_a_new_kind_from_init_to_the_server(tmp_path):
    features, votes, truth = make_rows(400)
    domains = np.where(truth.label == 1, "throwaway.example", "work.example")
    features[["id"]].assign(sender="someone@" + domains).to_csv(tmp_path / "rows.csv", index=False)
    votes.to_csv(tmp_path / "votes.csv", index=False)

    subprocess.run([*COMMAND, "init"], cwd=tmp_path, check=True)
    config = tmp_path / "labelmill.yaml"
    settings = yaml.safe_load(config.read_text())
    assert settings["columns"]["email"] == ["sender"]
    config.write_text(yaml.safe_dump(settings | {"validation": {"tfdv": "skip"}, "train": {"baselines": []}}))
    subprocess.run([*COMMAND, "run", "--date", str(DAYS[0])], cwd=tmp_path, check=True)

    rows = [{"sender": "new@throwaway.example"}, {"sender": "new@work.example"}]
    with serving([*COMMAND, "serve"], cwd=tmp_path) as server:
        throwaway, work = httpx.post(f"{server.url}/predict", json={"rows": rows}).json()["scores"]
    assert throwaway > 0.6 > 0.4 > work
