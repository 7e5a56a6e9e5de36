"""Queries and labels, the files that hold them, and the steps that they point at."""
