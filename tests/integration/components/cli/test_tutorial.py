"""Runs the commands of docs/rules.md in a shell, on made-up comments."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from services import free_port, listening, running, wait_for

PAGE = Path(__file__).parents[4] / "docs" / "rules.md"
SPAM = ["subscribe to me", "visit my channel", "check it out", "free gift cards", "https://example.com", "my new music"]
HAM = ["I love this", "best song ever", "what a voice", "still listening", "so many views", "brings back memories"]
FILLER = ["wow", "hey all", "today", "really", "ok", "friends", "again"]
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def comments(rows=600):
    random = np.random.default_rng(0)
    is_spam = random.random(rows) < 0.5
    texts = [" ".join([*random.choice(SPAM if spam else HAM, 2), *random.choice(FILLER, 2)]) for spam in is_spam]
    return pd.DataFrame({"id": [f"c{row}" for row in range(rows)], "text": texts, "label": is_spam.astype(int)})


def test_the_page_leads_from_raw_text_to_a_served_model(tmp_path):
    def shell(script):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | ENVIRONMENT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    rows = comments()
    truth = rows.set_index("id").label
    rows[["id", "text"]].to_csv(tmp_path / "comments.csv", index=False)
    port = free_port()
    page = PAGE.read_text().replace("8000", str(port))
    init, write, read, mend, suggest, function, train, serve, call, queue = re.findall(r"(?s)```sh\n(.*?)```", page)

    assert "Next: labelmill rules" in shell(init)
    assert "Covered:" in shell(write)
    assert "with plug" in shell(read)
    assert re.search(r"music: edited: 0 rows gained, [1-9]\d+ lost", shell(mend))
    assert "- {name:" in shell(suggest)
    assert "check it out" in shell(function)
    assert "promoted" in shell(train)
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="id").score
    assert roc_auc_score(truth[scores.index], scores) > 0.95

    with running(["bash", "-c", serve], ENVIRONMENT, cwd=tmp_path):
        wait_for(lambda: listening(port))
        spam, ham = wait_for(lambda: json.loads(shell(call)).get("scores"))
    assert spam > 0.5 > ham

    shell(queue)
    gold = pd.read_csv(tmp_path / "gold.csv")
    gold.assign(label=gold.id.map(truth)).to_csv(tmp_path / "gold.csv", index=False)
    config = tmp_path / "labelmill.yaml"
    config.write_text(config.read_text().replace("# gold:", "gold:"))
    assert json.loads(shell("labelmill rules --json"))["rules"]["plug"]["gold_accuracy"] == 1
