"""The `decision` section: which rows a version flags."""

from typing import Final, Self

from pydantic import Field, field_validator, model_validator

from labelmill.config.section import Section
from labelmill_serving.threshold import Target

MEASURES: Final = ("flag_rate", "precision", "recall")


class Decision(Section):
    flag_rate: float | None = None
    precision: float | None = None
    recall: float | None = None
    of_class: str | None = Field(default=None, alias="class")

    @field_validator(*MEASURES, mode="before")
    @classmethod
    def _a_share(cls, given: object) -> object:
        try:
            is_share = given is None or 0 < float(str(given)) <= 1
        except ValueError:
            is_share = False
        if not is_share:
            raise ValueError(f"got {given!r}. Give a share above 0 and up to 1, such as 0.02 for 2%.")
        return given

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        given = [measure for measure in MEASURES if getattr(self, measure) is not None]
        if len(given) > 1:
            raise ValueError(f"it has {' and '.join(given)}, and a threshold can be set to meet only one. Keep one.")
        if self.of_class is not None and not given:
            raise ValueError("it names a class, and no target. Add flag_rate, precision or recall.")
        return self

    def check_class(self, classes: list[str]) -> None:
        if self.of_class is None or (len(classes) == 2 and self.of_class == classes[1]):
            return
        if len(classes) <= 2:
            raise ValueError("decision.class: of two classes, the second in data.classes is flagged. Remove this key.")
        if self.of_class not in classes:
            raise ValueError(f"decision.class: got {self.of_class!r}. Name one of data.classes: {', '.join(classes)}.")

    @property
    def target(self) -> Target | None:
        for measure in MEASURES:
            if (value := getattr(self, measure)) is not None:
                return Target(measure=measure, value=value, of_class=self.of_class)
        return None
