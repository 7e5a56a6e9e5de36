"""What every learner shares: preference losses, ensembles, encoders, checkpoints, devices."""
