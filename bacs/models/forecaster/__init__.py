"""Forecasts up to 48 hours ahead (paper 3): an estimator, with the building's memory on top."""
