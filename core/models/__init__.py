"""Checks, converts and describes Paddle models. `core.tensors.formats.paddle` reads them."""
