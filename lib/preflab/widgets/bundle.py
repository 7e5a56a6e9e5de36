"""The code and style of a widget's page."""

from pathlib import Path

PAGE = Path(__file__).parent / "page"


def bundle(*patterns: str) -> str:
    """Files of the page folder, joined. Scripts share one scope; they only declare, so any order works."""
    paths = [path for pattern in patterns for path in sorted(PAGE.glob(pattern))]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
