"""The look of every figure."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.font_manager import fontManager

# The colours of Okabe and Ito, which people with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, PALE = "#1F2933", "#6B7580", "#E4E7EB"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW, INK)

# A PNG takes the letters that Matplotlib's own font lacks from whichever of these is installed.
_WIDE_FONTS = ("Noto Sans CJK JP", "WenQuanYi Micro Hei", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_INSTALLED = {font.name for font in fontManager.ttflist}

_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "font.family": ["sans-serif", *(name for name in _WIDE_FONTS if name in _INSTALLED)],
    "font.size": 10,
    "grid.color": PALE,
    "image.cmap": "viridis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",  # text stays text, in the browser's fonts, which cover more scripts than Matplotlib's
    "svg.hashsalt": "upslope",  # the same figure gives the same file
    "text.color": INK,
    "text.parse_math": False,  # a `$` in a user's name is a dollar
    "text.usetex": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures inside this. Matplotlib's settings are put back afterwards.

    Math text is off, and Matplotlib writes the ticks of a log axis in it: call `plain_log_ticks` on such an axis.
    """
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def plain_log_ticks(*axes: Any) -> None:
    """Label these log axes (`ax.xaxis`, `ax.yaxis`) without math text: 0.01, 1, 100, 10⁶."""
    for axis in axes:
        axis.set_major_formatter(lambda value, _: _power(value))
        axis.set_minor_formatter("")


def _power(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:g}"
    mantissa, exponent = f"{value:.1e}".split("e")
    power = "10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return power if float(mantissa) == 1 else f"{float(mantissa):g}×{power}"
