"""A look at the rules: their figures, set against those of the last look, which they then replace."""

from labelmill.config import Config
from labelmill.rules.changes import Comparison
from labelmill.rules.overview import Overview, overview_of, source_figures
from labelmill.rules.sheet import Sheet
from labelmill.rules.views import SourceView, find_source, source_view
from labelmill.store.classes import ClassMap
from labelmill.store.looks import Look, keep_look, last_look


def look_at_all(config: Config, sheet: Sheet) -> Overview:
    last = last_look(config)
    comparison = Comparison(sheet, last or Look(), ClassMap.of(config))
    overview = overview_of(sheet, unvoted_is_negative=config.data.unvoted == "negative")
    if last is not None:
        overview.first_look = False
        overview.removed = comparison.removed()
        for name, figures in overview.rules.items():
            figures.change = comparison.change(name, figures)
    if (look := comparison.look(overview.rules, overview.removed)) != last:
        keep_look(config, look)
    return overview


def look_at_one(config: Config, sheet: Sheet, name: str, size: int) -> SourceView:
    """This counts as a look at that source alone."""
    name = find_source(sheet, name)
    last = last_look(config)
    comparison = Comparison(sheet, last or Look(), ClassMap.of(config))
    figures = source_figures(sheet)[name]
    if last is not None:
        figures.change = comparison.change(name, figures)
    view = source_view(sheet, name, figures, size, comparison.votes_then(name))
    if (look := comparison.look({name: figures}, removed=[])) != last:
        keep_look(config, look)
    return view
