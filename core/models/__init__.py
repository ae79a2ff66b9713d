"""Paddle programs, and the forms that they are stored in."""
