"""A sampler: it asks about the pairs that might hold the best segments."""


def optimistic(candidates, reward_model, rng):
    scores = candidates.scores(reward_model)  # (candidates, left and right, members)
    upper_bounds = scores.mean(axis=2) + scores.std(axis=2)
    return (-upper_bounds.max(axis=1)).argsort()
