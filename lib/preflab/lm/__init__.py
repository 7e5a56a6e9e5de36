"""Language models, local or on a server, behind one cache and one budget."""

from preflab.lm.ledger import BudgetSpent
from preflab.lm.pool import ModelPool

__all__ = ["BudgetSpent", "ModelPool"]
