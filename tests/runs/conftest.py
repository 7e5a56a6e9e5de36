from .kernel import cell, client  # noqa: F401
