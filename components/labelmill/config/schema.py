"""The config's keys and their defaults."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Discriminator, Field, PrivateAttr, Tag, create_model, field_validator, model_validator

from labelmill.config.data import PATH, TABLES, Data
from labelmill.config.data import ROW_NUMBER as ROW_NUMBER
from labelmill.config.decision import Decision
from labelmill.config.methods import BASELINES
from labelmill.config.mirrors import MLflow, Publish
from labelmill.config.orchestration import Airflow, Kubernetes, Notify
from labelmill.config.rules import EXAMPLE, Rule, RuleList, check_rules
from labelmill.config.section import Section
from labelmill.config.yaml_files import read_rules
from labelmill_serving import Repository
from labelmill_serving.columns import KINDS, Kind

if TYPE_CHECKING:
    _KindLists = Section
else:
    _KindLists = create_model("KindLists", __base__=Section, **dict.fromkeys(KINDS, (list[str], [])))

PathOrRules = Annotated[
    Annotated[str, Field(min_length=1), Tag(PATH)] | Annotated[RuleList, Tag(TABLES)],
    Discriminator(lambda value: PATH if isinstance(value, str) else TABLES),
]


class Columns(_KindLists):
    """A list of columns under each kind's name, those to ignore, and a pretrained encoder for the texts."""

    ignore: list[str] = []
    text_encoder: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_kind_each(self) -> Self:
        for name, count in Counter(self.named()).items():
            if count > 1:
                raise ValueError(f"{name!r} is listed twice. Give each column one kind.")
        return self

    def named(self) -> list[str]:
        return [name for kind in KINDS for name in getattr(self, kind)] + self.ignore

    def kinds(self) -> dict[str, Kind]:
        return {name: kind for kind in KINDS for name in getattr(self, kind)}


class Validation(Section):
    tfdv: Literal["auto", "require", "skip"] = "auto"
    python: str | None = None


class Train(Section):
    preset: Literal["default", "paper"] = "default"
    baselines: list[str] = [method.name for method in BASELINES]
    require_gpu: bool = False

    @field_validator("baselines")
    @classmethod
    def _known_and_once_each(cls, names: list[str]) -> list[str]:
        known = [method.name for method in BASELINES]
        for name in names:
            if name not in known:
                raise ValueError(f"there is no baseline {name!r}. The baselines are {', '.join(known)}.")
        return list(dict.fromkeys(names))


class Gate(Section):
    min_auc: float = Field(default=0.55, ge=0, le=1)
    tolerance: float = Field(default=0.01, ge=0, le=1)
    max_age_days: int = Field(default=14, ge=1)
    promote: Literal["auto", "manual"] = "auto"


class Report(Section):
    slices: list[str] = []


class Config(Section):
    """A project's settings. Its fields are the keys of labelmill.yaml, which docs/data.md lists.

    `load_config` reads one from a file. In one that is made directly, paths are relative to the working directory.

    Example:
        >>> config = Config(name="churn", data={"id": "id", "features": "rows.csv", "votes": "votes.csv"})
        >>> config.data.window_days, config.store_path.name
        (30, '.labelmill')
    """

    name: str
    seed: int = Field(default=0, ge=0, lt=2**31)
    store: str = ".labelmill"
    data: Data
    rules: PathOrRules = []
    columns: Columns = Columns()
    validation: Validation = Validation()
    train: Train = Train()
    gate: Gate = Gate()
    decision: Decision = Decision()
    report: Report = Report()
    notify: Notify = Notify()
    mlflow: MLflow = MLflow()
    publish: Publish = Publish()
    airflow: Airflow = Airflow()
    kubernetes: Kubernetes | None = None

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _rule_files: dict[str, list[Rule]] = PrivateAttr(default_factory=dict)  # each is read once, as the config is

    @field_validator("name")
    @classmethod
    def _usable_as_a_folder(cls, name: str) -> str:
        plain = name.isascii() and name[:1].isalnum() and all(c.isalnum() or c in "_.-" for c in name)
        if not plain or len(name) > 100 or ".." in name:
            raise ValueError(
                f"got {name!r}. Use up to 100 letters, digits, '_', '-' and '.', the first a letter or digit."
            )
        return name

    @field_validator("store")
    @classmethod
    def _on_a_volume(cls, store: str) -> str:
        if "://" in store:
            raise ValueError(f"got the URL {store!r}. The store needs locks and renames: name a folder.")
        return store

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        tables = self.data.vote_tables
        if not tables and "rules" not in self.model_fields_set:
            raise ValueError(
                f"data.votes is required, unless there are rules. Name a table of votes, or add rules: [{EXAMPLE}]."
            )
        if tables and not self.rules and all(table.optional for table in tables):
            raise ValueError("data: every table of votes is optional. A day must wait for at least one.")
        if isinstance(self.rules, list):
            check_rules(self.rules, self.data.classes)
        return self

    @model_validator(mode="after")
    def _flags_a_known_class(self) -> Self:
        self.decision.check_class(self.data.classes)
        return self

    def all_rules(self) -> list[Rule]:
        """The entries of `rules`, whether it is a list or a file's path. No Python file is imported."""
        if isinstance(self.rules, list):
            return self.rules
        if self.rules not in self._rule_files:
            self._rule_files[self.rules] = read_rules(self._folder / Path(self.rules).expanduser(), self.data.classes)
        return self._rule_files[self.rules]

    def rules_in_use(self) -> list[Rule]:
        """Those of `all_rules` that count. The functions in a Python file have no names until it is imported."""
        return [rule for rule in self.all_rules() if not rule.name or self.uses_rule(rule.name)]

    def uses_rule(self, name: str) -> bool:
        """Whether one of the config's rules counts. Where there are tables of votes, data.sources is about those."""
        return not self.data.is_retired(name) if self.data.vote_tables else self.data.is_in_use(name)

    def is_retired_column(self, name: str) -> bool:
        """Whether a column holds a retired source's votes. A rule of the config may only be named after a feature."""
        if not self.data.is_retired(name):
            return False
        named = {rule.name.casefold() for rule in self.all_rules() if rule.name}
        return self.data.has_rules_among_features or name.casefold() not in named

    @property
    def folder(self) -> Path:
        """What the paths in the config are relative to."""
        return self._folder

    @property
    def store_path(self) -> Path:
        """The folder that holds every day's records and the models."""
        return self._folder / Path(self.store).expanduser()

    @property
    def embeddings_path(self) -> Path:
        """The file that caches the text encoder's vectors."""
        return self.store_path / "encoders" / self.name / "embeddings.sqlite"

    @property
    def repository(self) -> Repository:
        """The project's model versions, and their history."""
        return Repository(self.store_path / "models" / self.name, cache=self.embeddings_path)
