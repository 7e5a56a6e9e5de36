"""What the widgets share: their pages' code and style, and the kernel's end of their messages."""

from pathlib import Path
from typing import Any

import anywidget

from preflab.errors import InputError
from preflab.progress import is_headless

PAGE = Path(__file__).parent / "page"
Json = dict[str, Any]


class PageWidget(anywidget.AnyWidget):
    """Hands its page's messages to `_receive`. Where nobody is watching, it shows as its `repr`."""

    def __init__(self, **traits: Any) -> None:
        self._is_headless = is_headless()
        super().__init__(**traits)
        self.on_msg(lambda _widget, message, _buffers: self._receive(message))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        return ({"text/plain": repr(self)}, {}) if self._is_headless else super()._repr_mimebundle_(**kwargs)

    def _receive(self, message: Json) -> None:
        raise NotImplementedError


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def bundle(*patterns: str) -> str:
    """Files of the page folder, joined. Scripts share one scope; they only declare, so any order works."""
    paths = [path for pattern in patterns for path in sorted(PAGE.glob(pattern))]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
