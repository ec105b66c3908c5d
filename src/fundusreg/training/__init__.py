"""Training with PyTorch, and the papers' experiments. No other package imports torch."""
