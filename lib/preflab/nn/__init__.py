"""What every learner shares: preference losses, ensembles, encoders, checkpoints, devices."""

from preflab.nn.losses import bradley_terry, hinge, ipo

__all__ = ["bradley_terry", "hinge", "ipo"]
