"""What every part of the config has in common."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, fields: Any) -> Any:
        if fields is None:  # a heading with nothing under it
            return {}
        if not isinstance(fields, dict):  # pydantic says what it expected
            return fields
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in fields:
            if key not in known:
                close = difflib.get_close_matches(str(key), known, n=1)
                advice = f"Did you mean {close[0]!r}?" if close else f"The keys here are {', '.join(known)}."
                raise ValueError(f"unknown key {key!r}. {advice}")
        return fields
