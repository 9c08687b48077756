"""Estimators: their training, versions and estimates."""
