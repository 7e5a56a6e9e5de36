"""Offline RL: a file for each algorithm, over one training loop."""
