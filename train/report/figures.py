"""How a matplotlib figure gets into a page: as SVG in the page itself, with a link that saves it as a file.

Draw on `new_axes`, hand the axes to the page's `Figures`, and show what comes back with `parts.chart`.
"""

import io
import itertools
import re
import warnings
from typing import Any, NamedTuple
from urllib.parse import quote

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

INK, FAINT, RULE, BLUE, ORANGE = "#1d2430", "#5f6b7c", "#dde2e9", "#1f63b5", "#c2571a"  # as in page.html
FONT_SIZE = 8

_SVG_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, which a drawing program can edit
    "svg.hashsalt": "underspeech",  # the same figure gets the same ids
    "text.parse_math": False,
}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Chart(NamedTuple):
    caption: str
    svg: Markup
    file_name: str
    address: str  # the whole file, as a data URL


class Figures:
    """Those of one page."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def add(self, axes: Axes, caption: str, name: str) -> Chart:
        """`name` becomes that of the saved file. It, the caption and the figure's labels may hold any text."""
        document = _as_svg(axes)
        # matplotlib numbers each picture's ids from 1, and a page must not repeat any.
        prefixed = rf"\1chart{next(self._numbers)}-"
        inline = re.sub(
            r"<[^>]*>",
            lambda tag: re.sub(r'( id="|href="#|url\(#)', prefixed, tag[0]),
            document[document.index("<svg") :],
        )
        file_name = re.sub(r"[^\w+.-]+", "-", name).strip("-.") + ".svg"
        return Chart(caption, Markup(inline), file_name, "data:image/svg+xml," + quote(document, safe="/:=;,()"))


def new_axes(x_label: str, y_label: str = "", size: tuple[float, float] = (2.6, 1.8)) -> Axes:
    """`size` is that of the plot itself, in inches. The picture grows by whatever labels and legend surround it."""
    axes = Figure(figsize=size).add_axes((0, 0, 1, 1))
    axes.set_xlabel(x_label, color=INK, size=FONT_SIZE)
    axes.set_ylabel(y_label, color=INK, size=FONT_SIZE)
    axes.tick_params(labelsize=FONT_SIZE, labelcolor=INK, length=0)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 6))
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(size=FONT_SIZE, color=INK)
    axes.grid(color=RULE)
    axes.set_axisbelow(True)
    axes.set_frame_on(False)
    return axes


def add_legend(axes: Axes, columns: int = 2) -> None:
    """Of the lines that have a label, above the plot. A saved figure has no caption to explain its colours."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=FONT_SIZE, borderpad=0)


def _as_svg(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    file = io.StringIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        # The reader's fonts draw the text. matplotlib's own only measures it, and lacks many scripts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for text in axes.figure.findobj(Text):
            text.set_parse_math(False)  # a user's $ starts no formula
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        axes.figure.savefig(file, format="svg", metadata=metadata, bbox_inches="tight")
    return _NOT_IN_XML.sub("", file.getvalue())
