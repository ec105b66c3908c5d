"""Drawn retinas and simulated modalities, for the demo, tests and training."""
