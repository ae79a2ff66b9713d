"""Reads and writes each form of a Paddle or Paddle-Lite model."""
