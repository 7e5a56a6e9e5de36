"""Agreement between annotators, and their consensus."""
