"""The presets by name, and as a saved file holds them."""

from dataclasses import asdict, replace
from typing import Any

from labelmill_models.sdm.cognition import Settings
from labelmill_models.sdm.paper import Paper
from labelmill_models.sdm.preset import Preset
from labelmill_models.sdm.recipe import Recipe

PRESETS = {preset.name: preset for preset in (Recipe(), Paper())}


def check_preset(preset: Any) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if isinstance(preset, str) and preset in PRESETS:
        return PRESETS[preset]
    names = " or ".join(map(repr, PRESETS))
    raise ValueError(f"preset must be {names}, got {preset!r}.")


def to_json(preset: str | Preset) -> str | dict[str, Any]:
    if isinstance(preset, str):
        return preset
    return {"name": preset.name, "fields": asdict(preset)}


def from_json(stored: str | dict[str, Any]) -> str | Preset:
    if isinstance(stored, str):
        return stored
    fields = stored["fields"] | {"cognition": Settings(**stored["fields"]["cognition"])}
    return replace(check_preset(stored["name"]), **fields)
