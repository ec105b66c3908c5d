"""Prepare, propose, refine and judge: the one way from two images to a result."""
