"""Which columns and words moved a row's score. It takes nothing but a version's files."""

from labelmill_serving.explaining.explainer import ColumnEffect, Explained, Explainer, WordEffect

__all__ = ["ColumnEffect", "Explained", "Explainer", "WordEffect"]
