import httpx
import pyarrow.parquet as pq
import pytest

from labelmill import predict
from mixed_columns import DECLARED, make_table, make_votes
from services import serving
from synthetic import DAYS, LABELMILL, Project


@pytest.fixture(scope="session")
def mixed(shared):
    """A project that has deployed a model with a column of every kind. A test must not change it."""

    def build(folder):
        settings = {
            "columns": DECLARED,
            "train": {"baselines": []},
            "validation": {"tfdv": "require"},
            "report": {"slices": ["created", "embedding", "labels", "country"]},
        }
        project = Project.create(folder / "project", **settings)
        table, truth = make_table(3000, seed=0)
        pq.write_table(table, project.file(DAYS[0], "features.parquet"))
        pq.write_table(make_votes(table["id"], truth), project.file(DAYS[0], "votes.parquet"))
        assert project.run(DAYS[0])["status"] == "promoted"

    return Project(shared("mixed", build) / "project")


@pytest.fixture(scope="session")
def scorer(mixed):
    return mixed.repository.scorer("1")


@pytest.fixture(scope="session")
def http(mixed):
    with serving([LABELMILL, "serve", "-c", mixed.path]) as server, httpx.Client(base_url=server.url) as client:
        yield client


@pytest.fixture(scope="session")
def predicted(mixed):
    """`predicted(path)` gives the scores that `predict` writes for a file."""

    def scores(path, config=mixed.config):
        output = path.with_name("scores.parquet")
        predict(config, path, output)
        return pq.read_table(output)["score"].to_numpy()

    return scores
