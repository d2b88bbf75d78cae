"""A Kalman filter on a plant's own kernel, and predictive control with it."""
