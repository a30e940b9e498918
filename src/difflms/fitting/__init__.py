"""Recorded data: alignment, lags, scaling and scoring; and the streaming Node."""
