"""Metrics, data sets and statistics."""
