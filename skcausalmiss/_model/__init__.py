"""The fitted model that every estimator shares: equations, noise and missingness mechanisms."""
