"""A language model as judge, and how far it can be trusted."""

from preflab import compat

__getattr__ = compat.forward(__name__)
