"""TD-Gammon: the rules, self-play training, matches, hints and a board in the browser."""

from upslope.core.lazy import export_lazily

export_lazily(globals())
