"""Language models, local or on a server, behind one cache and one budget."""

from preflab.lm.answer_cache import BudgetSpent
from preflab.lm.pool import ModelPool

__all__ = ["BudgetSpent", "ModelPool"]
