"""Forecasts up to 48 hours ahead.

`engine` runs the trained forecaster, and `fitting` fits one. `combination` combines it with two members that are made
from the last weeks. `foundation` runs Chronos-2, and `blending` adds its result. `scoring` calibrates the intervals and
scores the forecasts. `answers` and `backtest` are what users call.
"""
