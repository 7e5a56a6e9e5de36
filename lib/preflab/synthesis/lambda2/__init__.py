"""Roper's variant of the λ² language (Feser et al., 2015), as source and as derivation trees."""

from preflab.synthesis.lambda2.derivations import Lambda2Cfg
from preflab.synthesis.lambda2.source import Lambda2

__all__ = ["Lambda2", "Lambda2Cfg"]
