"""Filling the gaps in stored readings."""
