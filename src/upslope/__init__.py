"""Good policies for sequential decisions, and how good they are.

Names load on first use, so that acting on a saved policy imports only NumPy.
"""

from upslope.core.lazy import export_lazily

__version__ = "0.1.0"

export_lazily(globals())
