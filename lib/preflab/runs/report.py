"""A run's report: the blocks that its cells add, kept in the order of the cells."""

import base64
import io
import json
import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import atomic
from preflab.paths import project_root
from preflab.runs.folder import FIGURES, NEXT, REPORT_HTML, REPORT_MARKDOWN, safe_name, write_text
from preflab.runs.markup import (
    CELL_BREAK,
    escape,
    escape_lines,
    frame_table,
    links_to,
    table,
    to_html,
    to_page,
    without_math,
)
from preflab.runs.parameters import leaves

FIGURE_DPI = 130


@dataclass
class _Block:
    markdown: str
    name: str | None = None
    warning: str | None = None


class Report:
    def __init__(self, folder: Path, parameters: Mapping[str, Any]) -> None:
        self._folder = folder
        self.figures: dict[str, bytes] = {}  # by link. They reach the disk with the report that shows them
        self._blocks: list[_Block] = []  # those of the cell that is running
        self._cells: dict[Hashable, list[_Block]] = {None: self._blocks}
        self._short_paths = _short_paths(folder, parameters)

    @property
    def warnings(self) -> list[str]:
        return [block.warning for block in self._all_blocks() if block.warning]

    def enter_cell(self, cell: Hashable) -> None:
        """A cell that runs again loses its blocks and keeps its place."""
        self._blocks = self._cells[cell] = []

    def say(self, text: str) -> None:
        paragraphs = [self._escape(paragraph, "\\\n") for paragraph in re.split(r"\n\s*\n", str(text))]
        self._add(_Block("\n\n".join(paragraphs)))
        self._display(self._blocks[-1].markdown, str(text))

    def heading(self, text: str) -> None:
        self._add(_Block(f"## {self._escape(text)}"))
        self._display(self._blocks[-1].markdown, str(text))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self._add(_Block(f"> **Warning:** {self._escape(text)}", warning=text))

    def show(self, thing: Any, name: str, caption: str) -> None:
        import pandas as pd

        note = f"*{self._escape(caption)}*" if caption.strip() else ""
        if isinstance(thing, pd.DataFrame):
            body = frame_table(thing, lambda cell: self._escape(cell, CELL_BREAK))
            self._display(f"{body}\n\n{note}", f"{thing}\n{caption}")
        else:
            body = self._image(thing, name)
            if note:
                self._display(note, caption)
        self._add(_Block(f"{body}\n\n{note}".rstrip(), name))

    def write(self, place: Path, title: str, record: Mapping[str, Any]) -> None:
        parts = [f"# {self._escape(title)}", *(block.markdown for block in self._all_blocks())]
        markdown = "\n\n".join(parts) + "\n"
        shown = {link: content for link, content in self.figures.items() if f"]({link})" in markdown}
        write_figures(place, shown)
        write_text(place / REPORT_MARKDOWN, markdown)
        write_text(place / REPORT_HTML, to_page(title, markdown + _closing(record), shown))

    def show_links(self) -> None:
        self._display(f"Open this run: {links_to(self._folder)}", "")

    def _all_blocks(self) -> list[_Block]:
        return [block for blocks in self._cells.values() for block in blocks]

    def _add(self, new: _Block) -> None:
        for block in self._all_blocks():
            if new.name is not None and block.name == new.name:
                block.markdown = new.markdown
                return
        self._blocks.append(new)

    def _escape(self, text: object, line_break: str = " ") -> str:
        shortened = str(text).replace(str(self._folder / NEXT), str(self._folder))
        for path, short in self._short_paths:
            if path in shortened:
                shortened = short.join(re.split(rf"(?<![\w.~/-]){re.escape(path)}", shortened))
        return escape_lines(shortened, line_break)

    def _image(self, thing: Any, name: str) -> str:
        from IPython.display import display

        if isinstance(thing, bytes) and thing.startswith(b"GIF8"):
            kind, content = "gif", thing
        elif hasattr(thing, "savefig"):
            kind, content = "png", _draw(thing)
        else:
            raise InputError(
                f"{name!r} must be a matplotlib Figure, a DataFrame or GIF bytes, not {type(thing).__name__}."
            )
        link = f"{FIGURES}/{safe_name(name)}.{kind}"
        self.figures[link] = content
        markdown = f"![{self._escape(name)}]({link})"
        if kind == "gif":  # as HTML, because nbconvert and other viewers do not show image/gif
            self._display(markdown, link)
        else:
            display({"image/png": base64.b64encode(content).decode(), "text/plain": link}, raw=True)
        return markdown

    def _display(self, markdown: str, plain: str) -> None:
        from IPython.display import display

        display({"text/html": without_math(to_html(markdown, self.figures)), "text/plain": plain}, raw=True)


def write_figures(folder: Path, figures: Mapping[str, bytes]) -> None:
    for link, content in figures.items():
        with atomic(folder / link) as partial:
            partial.write_bytes(content)


def _draw(figure: Any) -> bytes:
    import matplotlib.pyplot as plt

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=max(FIGURE_DPI, getattr(figure, "dpi", 0)), bbox_inches="tight")
    plt.close(figure.figure)  # or the inline backend would show it a second time
    return buffer.getvalue()


def _short_paths(folder: Path, parameters: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What to write in place of this machine's paths, so that a report can be shared. Longest first."""
    texts = [leaf for leaf in leaves(dict(parameters)) if isinstance(leaf, str)]
    paths = [folder, *(Path(text) for text in texts if Path(text).is_absolute())]
    parents = {Path.home(): f"~{os.sep}", Path.cwd(): "", project_root(): ""} | {
        path.parent: "" for path in paths
    }
    pairs = [(f"{parent}{os.sep}", short) for parent, short in parents.items() if parent.name]
    return sorted(pairs, key=lambda pair: -len(pair[0]))


def _closing(record: Mapping[str, Any]) -> str:
    parameters = [
        (name, json.dumps(value, ensure_ascii=False)) for name, value in record["parameters"].items()
    ]
    facts = [
        ("stage", record["stage"]),
        ("started", record["started"]),
        ("seconds", record["seconds"]),
        ("commit", record["commit"] or "none"),
        *record["hardware"].items(),
        ("versions", ", ".join(f"{name} {version}" for name, version in record["versions"].items())),
        *(
            (f"input {name}", f"{path} (SHA-256 {digest[:12]})")
            for name, hashes in record["inputs"].items()
            for path, digest in hashes.items()
        ),
    ]
    return _section("Parameters", parameters) + _section("Provenance", facts)


def _section(title: str, rows: list[tuple[str, Any]]) -> str:
    cells = [(escape(name), escape(value)) for name, value in rows]
    return f"\n## {title}\n\n{table(['name', 'value'], cells)}\n"
