"""Gymnasium's games, put into words. After Sheng et al., 2023."""
