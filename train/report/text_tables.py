"""The table of results as LaTeX and Markdown, to paste into a paper."""

import re
from collections.abc import Sequence

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", **{mark: "\\" + mark for mark in "&%$#_{}"}}


def as_latex(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Needs the booktabs package."""
    head, *body = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in [header, *rows]
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    return "\n".join([begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def as_markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (
        "| " + " | ".join(re.sub(r"([\\|*`<>\[\]])", r"\\\1", cell) for cell in row) + " |" for row in [header, *rows]
    )
    return "\n".join([head, "|:--|" + "--:|" * (len(header) - 1), *body])
