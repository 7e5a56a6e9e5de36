"""Markdown in a message, as HTML that runs nothing and fetches nothing."""

import html
from collections.abc import Sequence
from functools import cache
from typing import Any

MAX_CHARACTERS = 100_000  # longer messages stay plain text, since the page waits for them


def message_html(text: str) -> str | None:
    return _parser().render(text) if len(text) <= MAX_CHARACTERS else None


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    def image(renderer: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
        return html.escape(f"[image: {tokens[index].content or tokens[index].attrs['src']}]")

    def link(renderer: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
        address = html.escape(tokens[index].attrs["href"])
        return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">'

    parser: Any = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # These would hide some of what is being judged, such as the backslashes of a formula.
    parser.disable(["entity", "escape", "reference"])
    # Any other address stays text. A relative one would be the Jupyter server's.
    parser.validateLink = lambda address: address.lower().startswith(("https://", "http://"))
    parser.add_render_rule("image", image)
    parser.add_render_rule("link_open", link)
    return parser
