import datetime as dt

import pytest

from labelmill.store.window import open_window
from synthetic import DAYS, Project, make_rows


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    "layout",
    ["data/{day}/{name}.csv", "{name}_{day:%Y%m%d}.csv", "{name}/dt={day}/part-0000.csv", "{day:%Y/%m/%d}/{name}.csv"],
)
def test_dated_layouts(project, layout):
    for day in DAYS[:3]:
        for name, table in zip(("customers", "lfs", "checked"), make_rows(100, day.day), strict=True):
            path = project.folder / layout.format(day=day, name=name)
            path.parent.mkdir(parents=True, exist_ok=True)
            table.rename(columns={"id": "customer"}).to_csv(path, index=False)
    assert f"Next: labelmill run --date {DAYS[2]}" in project.cli("init").stdout
    config = project.config
    assert (config.data.id, config.columns.text, config.columns.numeric) == ("customer", ["note"], ["amount", "age"])
    window = open_window(config, project.check(DAYS[2]))
    assert (len(window.rows), len(window.sources), len(window.gold)) == (100, 4, 100)


def test_one_table_without_an_id_gives_a_model_in_two_commands(project):
    features, votes, truth = make_rows(600)
    table = features.merge(votes).drop(columns="id").assign(y=truth.label, signed_up="2025-03-04")
    table["ticket_no"], table["owner"] = range(600), [f"u{row}" for row in range(600)]
    table.loc[1, "ticket_no"] = 0
    table.to_csv(project.folder / "export.csv", sep=";", index=False)
    said = project.cli("init", project.folder / "export.csv").stdout
    for words in (
        "'y' looks like the label",
        "'signed_up' looks like a date",
        "'ticket_no' looks like an id",
        "'owner' looks",
    ):
        assert words in said
    assert project.config.data.sources == list(votes)[1:]
    project.configure(validation={"tfdv": "skip"}, train={"baselines": []})
    assert project.run(dt.date.today())["status"] == "promoted"
    assert [column.name for column in project.repository.metadata("1").columns] == ["age", "amount", "note", "plan"]
    assert len(project.cli("predict", project.folder / "export.csv", "-o", "-").stdout.splitlines()) == 601


def test_a_column_that_copies_the_gold_is_left_out_and_one_class_rules_are_noticed(project):
    features, votes, truth = make_rows(200)
    tables = {
        "rows": features.assign(left=truth.label.map({0: "stayed", 1: "left"})),
        "rules": votes.replace(0, -1),
        "gold": truth,
    }
    for name, table in tables.items():
        table.to_csv(project.folder / f"{name}.csv", index=False)
    assert "may be the label itself" in project.cli("init").stdout
    assert (project.config.columns.ignore, project.config.data.unvoted) == (["left"], "negative")


def test_it_says_what_is_missing_and_overwrites_nothing(project):
    assert "found no table" in project.cli("init").stderr
    make_rows(50)[0].to_csv(project.folder / "rows.csv", header=False, index=False)
    assert "no header" in project.cli("init").stderr
    make_rows(50)[0].to_csv(project.folder / "rows.csv", index=False)
    assert "Found no votes" in project.cli("init").stdout
    assert project.cli("init").exit_code == 2
