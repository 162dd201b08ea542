import json

import pandas as pd
import pytest
import yaml

from synthetic import Project

COMMENTS = {
    "see http://a.example": "spam",
    "Subscribe to my channel": "spam",
    "subscribe at http://b.example": "spam",
    "great song, I will subscribe": "ham",
    "what a song": "ham",
    "first": "ham",
}
RULES = [
    {"name": "link", "column": "text", "regex": "https?://", "vote": "spam"},
    {"name": "plug", "column": "text", "words": ["subscribe"], "vote": "spam"},
    {"name": "song", "column": "text", "words": ["song"], "vote": "ham"},
]


class Bench(Project):
    """One file of comments with no date, and rules in the config."""

    def write_rows(self, copies=20, extra=(), gold=False):
        texts = [*COMMENTS] * copies + [*extra]
        rows = pd.DataFrame({"id": [f"c{row}" for row in range(len(texts))], "text": texts})
        rows.assign(likes=rows.index % 10).to_csv(self.folder / "rows.csv", index=False)
        if gold:
            rows.assign(label=rows.text.map(COMMENTS))[["id", "label"]].to_csv(self.folder / "gold.csv", index=False)
            self.configure(data={"gold": "gold.csv"})
        return rows

    def edit(self, name, **changes):
        rules = yaml.safe_load(self.path.read_text())["rules"]
        self.configure(rules=[rule | changes if rule.get("name") == name else rule for rule in rules])

    def add(self, *rules):
        self.configure(rules=[*yaml.safe_load(self.path.read_text())["rules"], *rules])


@pytest.fixture
def bench(tmp_path):
    project = Bench(tmp_path)
    data = {"id": "id", "features": "rows.csv", "classes": ["ham", "spam"]}
    settings = {"name": "comments", "data": data, "columns": {"text": ["text"]}, "rules": RULES}
    project.path.write_text(yaml.safe_dump(settings | {"validation": {"tfdv": "skip"}}))
    project.write_rows()
    return project


@pytest.fixture
def look(monkeypatch):
    """`look(project, *arguments)` gives the JSON of `labelmill rules`."""
    monkeypatch.setenv("COLUMNS", "80")

    def printed(project, *arguments, status=0):
        result = project.cli("rules", *arguments, "--json")
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return printed
