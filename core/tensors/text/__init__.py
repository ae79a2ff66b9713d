"""IREE tensor text: `2x3xf32=[1 2 3][4 5 6]`."""
