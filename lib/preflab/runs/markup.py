"""Markdown in which text stays text, and the self-contained page made from it."""

from __future__ import annotations

import base64
import html
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from preflab.paths import project_root
from preflab.runs.folder import REPORT_HTML, TRACEBACK

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_ROWS = 500
CELL_BREAK = "&#10;"  # a table's row must be one line of Markdown

# An underscore inside a word means nothing in Markdown, and names read better without a backslash.
_SPECIAL = re.compile(r"[\\`*\[\]<>&|#~$]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+](?:[- ]|$)))")
_STYLE = """
body { font: 16px/1.6 system-ui, sans-serif; color: #1f2933; background: #fff; max-width: 58rem;
  margin: 3rem auto; padding: 0 1.5rem; overflow-wrap: break-word }
h1 { font-size: 2rem; line-height: 1.2; letter-spacing: -.02em; margin: 0 0 1.2rem }
h2 { font-size: 1.25rem; margin: 2.6rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid #e1e6eb }
h1 + p { font-size: 1.12rem }
img { display: block; max-width: 100%; margin: 1.6rem auto .4rem }
p:has(> em:only-child) { color: #52606d; font-size: .9rem; margin-top: .4rem }
p:has(> img) { margin-bottom: 0 }
p:has(> img) + p:has(> em:only-child) { text-align: center }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1.2rem 0 .6rem;
  font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .9rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e1e6eb }
th { border-bottom: 2px solid #9aa5b1 }
tbody tr:hover { background: #f5f7fa }
blockquote { margin: 1rem 0; padding: .1rem 1rem; background: #fff8e6; border-left: 4px solid #e69f00 }
a { color: #0072b2 }
/* A table that scrolled would cut a number at the screen's edge, and it would read as another. */
@media (max-width: 40rem) {
  body { margin: 1.5rem auto; padding: 0 1rem }
  thead { display: none }
  tbody, tr { display: block }
  tr { padding: .4rem 0; border-bottom: 1px solid #9aa5b1 }
  td { display: flex; justify-content: space-between; gap: 1rem; padding: .1rem 0; border: 0;
    text-align: right; overflow-wrap: anywhere }
  td::before { content: attr(data-column); flex: none; max-width: 45%; color: #52606d; text-align: left }
  td:empty { display: none }
}
"""


def escape(text: object) -> str:
    """One line of Markdown that shows as `text`."""
    line = _SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split()))
    return _LIST_MARKER.sub(r"\g<0>\\", line)


def escape_lines(text: object, line_break: str = CELL_BREAK) -> str:
    return line_break.join(escape(line) for line in str(text).splitlines() if line.strip())


def links_to(folder: Path) -> str:
    """Markdown that opens a run's report and folder in JupyterLab, which serves only the project."""
    if not folder.is_dir():
        return escape(folder.name) if folder.exists() else ""
    if not folder.resolve().is_relative_to(project_root()):
        return escape(folder)
    pages = {"report": folder / REPORT_HTML, "traceback": folder / TRACEBACK, "folder": folder}
    return " · ".join(f"[{x}]({quote(os.path.relpath(page))})" for x, page in pages.items() if page.exists())


def table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool] = ()) -> str:
    """A table of cells that are already Markdown. Numeric columns align to the right."""
    rule = ["---:" if is_number else "---" for is_number in numeric or [False] * len(header)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def format_cell(value: Any) -> str:
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
        return str(value)
    number = float(value)
    if 999.95 <= abs(number) < 1e12:
        return f"{number:,.0f}"
    return f"{number:.4g}" if abs(number) >= 100 else f"{number:.3g}"


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A bare row number is left out."""
    if not any(frame.index.names) and frame.index.dtype.kind in "iu":
        return frame
    return frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)


def flatten_frame(frame: pd.DataFrame, limit: int) -> tuple[list[str], list[list[str]], list[bool]]:
    """The header, the first rows as text, and which columns are numeric."""
    frame = index_as_columns(frame.head(limit))
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    rows = [[format_cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]
    return header, rows, [dtype.kind in "iuf" for dtype in frame.dtypes]


def frame_table(
    frame: pd.DataFrame,
    as_text: Callable[[str], str] = escape_lines,
    limit: int = MAX_TABLE_ROWS,
    links: Sequence[str] = (),
) -> str:
    header, rows, numeric = flatten_frame(frame, limit)
    if not header:
        return "The table is empty."
    cut = f"\n\nThe first {len(rows):,} of {len(frame):,} rows." if len(rows) < len(frame) else ""
    header, *rows = [list(map(as_text, row)) for row in [header, *rows]]
    if links:  # which are Markdown already
        header, numeric = [*header, "open"], [*numeric, False]
        rows = [[*row, link] for row, link in zip(rows, links, strict=True)]
    return table(header, rows, numeric) + cut


def to_html(markdown: str, figures: Mapping[str, bytes] | None = None) -> str:
    """Render with raw HTML off, and with `figures` inlined by their links."""
    from markdown_it import MarkdownIt
    from markdown_it.common.utils import escapeHtml

    def inline_image(renderer: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
        path = Path(link := tokens[index].attrs["src"])
        if not figures or link not in figures:
            return html.escape(f"[{path.name} is missing]")
        encoded = base64.b64encode(figures[link]).decode()
        description = html.escape("".join(child.content for child in tokens[index].children or []))
        return f'<img src="data:image/{html.escape(path.suffix[1:])};base64,{encoded}" alt="{description}">'

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.add_render_rule("image", inline_image)
    parser.add_render_rule(
        "text", lambda _, tokens, index, *__: escapeHtml(tokens[index].content).replace("\n", "<br>")
    )
    tokens = parser.parse(markdown)
    _name_cells(tokens)
    return parser.renderer.render(tokens, parser.options, {})


def _name_cells(tokens: Sequence[Any]) -> None:
    """Give each cell its column's name, which a narrow screen shows in place of the header."""
    columns: list[str] = []
    for token, following in pairwise(tokens):
        if token.type == "table_open":
            columns = []
        elif token.type == "th_open":
            columns.append("".join(child.content for child in following.children or []))
        elif token.type == "tr_open":
            remaining = iter(columns)
        elif token.type == "td_open":
            token.attrSet("data-column", next(remaining))


def without_math(content: str) -> str:
    """HTML for a notebook, in which MathJax does not read "$5 or $6" as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def to_page(title: str, markdown: str, figures: Mapping[str, bytes]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{to_html(markdown, figures)}</body>\n</html>\n"
    )
