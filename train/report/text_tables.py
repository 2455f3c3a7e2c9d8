"""The table of results as LaTeX and Markdown, to paste into a paper."""

import re
from collections.abc import Sequence

from tabulate import tabulate


def as_text(header: Sequence[str], rows: Sequence[Sequence[str]], style: str = "plain") -> str:
    """Names on the left, and figures on the right exactly as they are given."""
    alignment = ["left", *["right"] * (len(header) - 1)]
    return tabulate(rows, header, style, disable_numparse=True, colalign=alignment)


def as_latex(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Needs the booktabs package."""
    return as_text(header, rows, "latex_booktabs").replace("±", r"$\pm$")


def as_markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """tabulate escapes LaTeX, but not Markdown."""
    head, *body = ([re.sub(r"([\\|*`<>\[\]])", r"\\\1", cell) for cell in row] for row in [header, *rows])
    return as_text(head, body, "pipe")
