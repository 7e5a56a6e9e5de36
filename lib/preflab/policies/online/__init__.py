"""Training a policy online with PPO (Schulman et al., 2017), on numbers or on text."""
