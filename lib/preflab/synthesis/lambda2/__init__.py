"""Roper's variant of the λ² language (Feser et al., 2015), as source and as derivation trees."""

from preflab.synthesis.lambda2.source import Lambda2
from preflab.synthesis.lambda2.trees import Lambda2Cfg

__all__ = ["Lambda2", "Lambda2Cfg"]
