import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

TOPICS = ["song melody voice chorus dance null", "subscribe cash prize winner click 100"]


@pytest.fixture
def comments(bench):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(TOPICS[row % 2].split(), 2, replace=False)) + " \x1b[2J\n" for row in range(300)]
    rows = pd.DataFrame({"id": [f"c{row}" for row in range(300)], "text": texts, "removed": ["kept", "gone"] * 150})
    rows.to_csv(bench.folder / "rows.csv", index=False)
    bench.configure(columns={"ignore": ["removed"]})
    return bench


def test_the_whole_output_can_be_pasted_and_gives_the_coverage_shown(comments, look):
    found = json.loads(comments.cli("suggest", "--json").stdout)["suggestions"]
    printed = comments.cli("suggest").stdout
    assert "\x1b" not in printed
    assert all(f"{each['line']}\n    # {each['coverage']:.1%}: {each['rows']} rows" in printed for each in found)
    assert {each["column"] for each in found} == {"text"}
    assert {"null", "100"} <= {each["rule"]["words"][0] for each in found}

    comments.configure(rules=[])
    comments.path.write_text(comments.path.read_text().replace("rules: []\n", "") + "rules:\n" + printed)
    shown = {name: (rule["coverage"], rule["classes"]) for name, rule in look(comments)["rules"].items()}
    assert shown == {each["rule"]["name"]: (each["coverage"], [each["vote"]]) for each in found}


def test_count_and_class(comments):
    found = json.loads(comments.cli("suggest", "--json", "--count", "2", "--class", "Spam").stdout)["suggestions"]
    assert [each["vote"] for each in found] == ["spam", "spam"]
    result = comments.cli("suggest", "--class", "spm")
    assert (result.exit_code, "Did you mean 'spam'?" in result.stderr) == (2, True)


def test_a_faulty_rule_is_named(comments):
    comments.edit("plug", column="txt")
    result = comments.cli("suggest")
    assert (result.exit_code, "the rule 'plug' reads the column 'txt'" in result.stderr) == (2, True)


@pytest.mark.parametrize(("absent", "status", "said"), [("sklearn", 2, "labelmill[train]"), ("tensorflow", 0, "vote:")])
def test_it_needs_scikit_learn_and_no_tensorflow(comments, absent, status, said):
    program = f"import sys; sys.modules[{absent!r}] = None; from labelmill.cli import main; main()"
    command = [sys.executable, "-c", program, "suggest", "--count", "1", "-c", comments.path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    assert said in result.stdout + result.stderr
