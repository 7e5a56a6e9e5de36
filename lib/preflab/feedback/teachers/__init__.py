"""Teachers that need no person and no language model."""
