"""Features, votes and gold from queries, on PostgreSQL and SQLite."""

import datetime as dt
import decimal
import uuid

import pandas as pd
import pytest
import sqlalchemy as sa
from pandas.testing import assert_frame_equal

from labelmill.steps.ingest.step import ingest, missing_inputs
from labelmill.tables import batches
from labelmill.tables.database import Query
from services import PASSWORD, free_port, postgresql
from synthetic import DAYS, Project, by_id, make_rows

VARIABLE = "LABELMILL_DATABASE_URL"
QUERIES = {
    "features": {"sql": "select id, amount, age, plan, note from features where day = :date"},
    "votes": {"sql": "select id, source, label from votes where at >= :date and at < :next_date"},
    "gold": {"sql": "select id, label from gold where day = :date and id not like '%:x%'"},
}


@pytest.fixture(scope="module")
def port():
    with postgresql() as port:
        yield port


@pytest.fixture(params=["postgresql", "sqlite"])
def database(request, project, monkeypatch):
    """An engine on the project's database, which has the first day's rows."""
    if request.param == "sqlite":
        monkeypatch.setenv(VARIABLE, "sqlite:///rows.db")
        url = f"sqlite:///{project.folder}/rows.db"
    else:
        url = f"postgresql://labelmill:{PASSWORD}@127.0.0.1:{request.getfixturevalue('port')}/postgres"
        monkeypatch.setenv(VARIABLE, url)
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    project.configure(data=QUERIES)
    load(engine, DAYS[0], "features", "votes", "gold", if_exists="replace")
    return engine


only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)
only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def load(engine, day, *names, if_exists="append"):
    features, votes, truth = make_rows(100, day.day)
    long = votes.melt("id", var_name="source", value_name="label").assign(at=dt.datetime.combine(day, dt.time(23, 59)))
    tables = {"features": features.assign(day=day), "votes": long, "gold": truth.assign(day=day)}
    for name in names:
        tables[name].to_sql(name, engine, if_exists=if_exists, index=False)


def execute(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_queries_give_what_the_same_rows_in_files_give(project, database, tmp_path):
    load(database, DAYS[1], "features", "votes", "gold")
    files = Project.create(tmp_path / "files")
    features, votes, truth = make_rows(100, 1)
    files.write(DAYS[0], features=features, votes=votes, gold=truth)
    ours, theirs = project.window(DAYS[0]), files.window(DAYS[0])
    kinds = files.check(DAYS[0]).kinds
    assert project.check(DAYS[0]).kinds == kinds
    assert ours.rows.features(kinds) == theirs.rows.features(kinds)
    assert_frame_equal(project.stored(DAYS[0])[1], by_id(votes))
    assert ours.rows.gold.tolist() == theirs.rows.gold.tolist()


def test_a_day_waits_for_its_rows_and_is_redone_only_if_they_change(project, database):
    first = ingest(project.config, DAYS[0]).fingerprint
    load(database, DAYS[1], "features")
    (missing,) = missing_inputs(project.config, DAYS[1])
    assert "from votes" in missing
    assert missing in project.refusal(DAYS[1])
    load(database, DAYS[1], "votes")
    assert missing_inputs(project.config, DAYS[1]) == []
    project.configure(data={"features": {"sql": QUERIES["features"]["sql"] + " order by amount"}})
    assert ingest(project.config, DAYS[0]).fingerprint == first
    execute(database, "update features set amount = 0 where id = 'r7'")
    assert ingest(project.config, DAYS[0]).fingerprint != first


def test_gold_that_comes_late_for_an_earlier_date_is_entered(project, database):
    load(database, DAYS[1], "features", "votes")
    load(database, DAYS[2], "features", "votes")
    assert [project.check(day).gold.total for day in DAYS[:2]] == [100, 100]
    load(database, DAYS[1], "gold")
    assert project.check(DAYS[2]).gold.total == 200


def test_a_faulty_query_is_quoted_with_the_databases_reason(project, database):
    project.configure(data={"features": {"sql": "select amuont from features"}})
    refusal = project.refusal(DAYS[0])
    assert 'the query "select amuont from features" failed' in refusal
    assert "column" in refusal


def test_a_query_changes_nothing(project, database):
    project.configure(data={"features": {"sql": "delete from features returning id, amount"}})
    project.cli("ingest", "--date", DAYS[0])
    assert len(pd.read_sql("select * from features", database)) == 100


@only_postgresql
def test_a_databases_own_types_are_read_by_type(project, database):
    rows = [
        {"id": uuid.UUID(int=row), "price": decimal.Decimal(row) / 4, "vector": [float(row), 0.5]} for row in range(50)
    ]
    types = {"id": sa.Uuid, "price": sa.Numeric(38, 9), "vector": sa.ARRAY(sa.Float)}
    pd.DataFrame(rows).to_sql("typed", database, if_exists="replace", index=False, dtype=types)
    project.write(DAYS[0], votes=pd.DataFrame({"id": [row["id"] for row in rows], "rule": [0, 1] * 25}))
    query = "select *, timestamptz '2026-01-01 08:00+02' as seen, '{\"n\": 3}'::jsonb as meta from typed"
    project.configure(data={"features": {"sql": query}, "votes": "data/{date}/votes.csv", "gold": None})
    assert project.check(DAYS[0]).kinds == {"meta.n": "numeric", "price": "numeric", "seen": "time", "vector": "vector"}
    assert project.stored(DAYS[0])[0].price[:3].tolist() == ["0", "0.25", "0.5"]


@only_postgresql
def test_postgresql_keeps_a_querys_rows_until_they_are_fetched(project, database, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1000)
    sql = "select id, (select count(*) from pg_cursors where name <> '') as cursors from generate_series(1, 2500) as id"
    tables = list(Query(sql=sql, date=DAYS[0], variable=VARIABLE, folder=project.folder, name="q").batches())
    assert list(map(len, tables)) == [1000, 1000, 500]
    assert tables[-1].to_pylist()[-1] == {"id": 2500, "cursors": 1}


@only_sqlite
def test_a_word_among_sqlites_numbers_is_quoted_by_validation(project, database):
    execute(database, "update features set amount = 'oops' where id = 'r7'")
    assert "'oops'" in project.check(DAYS[0]).reason


@only_postgresql
@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("postgresql://labelmill:hunter2@127.0.0.1:{port}/postgres", 1, "authentication failed"),
        ("postgresql://labelmill:hunter2@127.0.0.1:{closed}/postgres", 1, "cannot reach"),
        ("postgresql://labelmill:x@127.0.0.1:hunter2/postgres", 2, "does not hold the URL"),
        ("postgres://labelmill:hunter2@127.0.0.1:{port}/postgres", 2, "does not hold the URL"),
        ("mysql+pymysql://labelmill:hunter2@127.0.0.1:{closed}/db", 2, "needs the package pymysql"),
        ("sqlite:///hunter2.db", 2, "SQLite file that is not there"),
        ("", 2, "needs the environment variable"),
    ],
)
def test_a_bad_connection_is_explained_and_its_url_is_not_shown(
    project, database, port, monkeypatch, url, status, words
):
    monkeypatch.setenv(VARIABLE, url.format(port=port, closed=free_port()))
    result = project.cli("ingest", "--date", DAYS[0])
    assert (result.exit_code, words in result.stderr, VARIABLE in result.stderr) == (status, True, True), result.stderr
    assert "hunter2" not in result.output
    assert "127.0.0.1" not in result.output
    assert not list(project.folder.glob("*.db"))


@only_postgresql
def test_the_url_is_nowhere_in_the_store(project, database):
    project.check(DAYS[0])
    assert not any(PASSWORD.encode() in path.read_bytes() for path in project.snapshot())
