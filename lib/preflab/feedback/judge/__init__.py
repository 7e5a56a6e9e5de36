"""A language model as judge, and how far it can be trusted."""

from preflab import compat

__all__ = compat.exports(globals())
