"""Pickled checkpoints: PyTorch's, Paddle's and numpy's. Nothing in them is imported or run."""
