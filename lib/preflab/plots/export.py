"""Figures and tables as files for a paper, in which text stays text."""

import re
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from preflab.data.tables import write_table
from preflab.errors import check_choice
from preflab.files import StrPath, atomic
from preflab.plots.style import current, styled
from preflab.runs import markup
from preflab.runs.folder import write_text

FIGURE_FORMATS = ("pdf", "svg", "png")
TABLE_FORMATS = ("tex", "md", "csv")

# Letters can be selected and edited, with none of the Type 3 fonts that publishers refuse. With no date and
# no random ids, the same figure gives the same bytes.
_SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "preflab"}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_SIGN_NAMES = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "`": "asciigrave"}
_SIGN_NAMES |= {"<": "less", ">": "greater", "|": "bar"}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # which at the start of a row would be read as options of \\
    | {sign: f"\\text{name}{{}}" for sign, name in _SIGN_NAMES.items()}
    | {'"': '\\texttt{"}'}  # the default text font has no straight quotes
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)


@styled
def export_figure(figure: Figure, *paths: StrPath) -> None:
    """Write PDF, SVG or PNG, as the suffix of each path says."""
    kinds = {Path(path): _format(path, FIGURE_FORMATS) for path in paths}
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    box = figure.get_tightbbox().padded(0.1)  # so that a legend wider than the figure is not cut
    if current.width == figure.get_figwidth() and box.x0 > -0.12 and box.x1 < current.width + 0.12:
        box = figure.bbox_inches
    for path, kind in kinds.items():
        with mpl.rc_context(_SETTINGS), atomic(path) as partial:
            figure.savefig(partial, format=kind, dpi=300, bbox_inches=box, metadata=_NO_DATE.get(kind))


def export_table(table: pd.DataFrame, path: StrPath) -> None:
    """Write a LaTeX tabular for booktabs, Markdown or CSV, as the suffix of `path` says."""
    kind = _format(path, TABLE_FORMATS)
    if kind == "csv":
        write_table(markup.index_as_columns(table), path)
    elif kind == "md":
        write_text(Path(path), markup.frame_table(table, limit=len(table)) + "\n")
    else:
        write_text(Path(path), _tabular(*markup.flatten_frame(table, len(table))) + "\n")


def _tabular(header: list[str], rows: list[list[str]], numeric: list[bool]) -> str:
    first, *rest = [" & ".join(map(latex, row)) + r" \\" for row in [header, *rows]]
    columns = "".join("r" if is_number else "l" for is_number in numeric)
    body = [r"\toprule", first, r"\midrule", *rest, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def _format(path: StrPath, known: tuple[str, ...]) -> str:
    check_choice("The format", kind := Path(path).suffix.lower().lstrip("."), known)
    return kind


def latex(text: str) -> str:
    escaped = " ".join(text.translate(_LATEX).split())
    escaped = re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # or "--" would become one dash
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)
