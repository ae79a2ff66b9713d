"""Reads each form of a Paddle or Paddle-Lite model. `core.models` converts between them."""
