"""Tables as warehouses export them."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from labelmill import InputError
from labelmill.tables import locate, read_table
from synthetic import DAYS, Project, by_id, make_rows

FEATURES, VOTES, _ = make_rows(90)


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def read(pattern, folder):
    return read_table(locate(pattern, folder), ["id"]).to_pydict()


@pytest.mark.parametrize("glob", ["", "/*", "/plan=*/*.parquet", "/**/*.parquet"])
def test_a_partitioned_folder_keeps_its_column(project, glob):
    project.configure(data={"features": "data/{date}/rows" + glob})
    project.write(DAYS[0], votes=VOTES)
    FEATURES.to_parquet(project.file(DAYS[0], "rows"), partition_cols=["plan"])
    features, _ = project.stored(DAYS[0])
    assert features.plan.to_dict() == dict(zip(FEATURES.id, FEATURES.plan, strict=True))


def test_partitions_nest_and_may_be_escaped_or_null(tmp_path):
    folders = ["zip=007/town=A%2FB", "zip=010/town=__HIVE_DEFAULT_PARTITION__"]
    save(tmp_path, {f"dt=1/{folder}/part-0.csv": f"id\n{key}\n" for key, folder in enumerate(folders)})
    assert read("dt=1", tmp_path) == {"id": ["0", "1"], "zip": ["007", "010"], "town": ["A/B", None]}


def test_a_folder_is_all_its_files_at_any_depth_but_the_hidden_ones(tmp_path):
    parts = {"rows/a.csv": "id\n1\n", "rows/more/late/b.csv": "id\n2\n", "rows/part-7.csv": ""}
    save(tmp_path, parts | {"rows/_SUCCESS": "", "rows/.a.csv.crc": "x", "rows/_logs/c.csv": "id\n3\n"})
    assert read("rows", tmp_path) == {"id": ["1", "2"]}


def test_files_with_other_columns_are_refused(tmp_path):
    save(tmp_path, {"rows/a.csv": "id,size\n1,2\n", "rows/late/b.csv": "id\n2\n"})
    with pytest.raises(InputError, match="differ in the column 'size'"):
        read("rows", tmp_path)


@pytest.mark.parametrize(
    "shard",
    [
        pytest.param("features-00000000000{}.csv", id="BigQuery"),
        pytest.param("features/00000000000{}.csv.gz", id="BigQuery, packed"),
        pytest.param("features/000{}_part_00", id="Redshift"),
        pytest.param("features_000{}_part_00.gz", id="Redshift, with a prefix"),
        pytest.param("features/data_0_{}_0.csv.gz", id="Snowflake"),
        pytest.param("features_0_0_{}.csv", id="Snowflake, with a prefix"),
        pytest.param("features/part-0000{}-5f1c2a9e-77b0-4c1d-9e3a-0a1b2c3d4e5f-c000.csv", id="Spark"),
        pytest.param("features/20250309_081500_00042_k7xq2_{}f1c2a9e-77b0-4c1d-9e3a-0a1b2c3d4e5f", id="Athena"),
        pytest.param("features/00000{}_0", id="Hive"),
        pytest.param("features-0000{}-of-00003.csv", id="Beam"),
    ],
)
def test_init_takes_all_shards_as_one_table(tmp_path, shard):
    for number in range(3):
        path = tmp_path / shard.format(number)
        path.parent.mkdir(exist_ok=True)
        FEATURES[number::3].to_csv(path, index=False)
    VOTES.to_csv(tmp_path / "votes.csv", index=False)
    project = Project(tmp_path)
    result = project.cli("init")
    assert result.exit_code == 0, result.output
    features, votes = project.stored(dt.date.today())
    assert sorted(features.index) == sorted(FEATURES.id)
    assert_frame_equal(votes, by_id(VOTES))


NUMBERS = [10**20 * (number % 2) + 10 * number for number in range(90)]
TOKENS = [uuid.uuid5(uuid.NAMESPACE_OID, str(number)) for number in range(90)]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (pa.array(map(Decimal, NUMBERS), pa.decimal128(38, 0)), NUMBERS),
        (pa.array(map(Decimal, NUMBERS), pa.decimal128(38, 9)), NUMBERS),
        (pa.array(map(Decimal, NUMBERS), pa.decimal256(76, 38)), NUMBERS),
        (pa.array([token.bytes for token in TOKENS], pa.uuid()), TOKENS),
    ],
    ids=["NUMBER", "NUMERIC", "BIGNUMERIC", "UUID"],
)
def test_typed_ids_join_the_same_ids_in_text(project, typed, written):
    votes = VOTES.assign(id=list(map(str, written)))
    pq.write_table(pa.table({"id": typed, "amount": FEATURES.amount}), project.file(DAYS[0], "features.parquet"))
    project.write(DAYS[0], votes=votes)
    assert_frame_equal(project.stored(DAYS[0])[1], by_id(votes))
