"""Keras' weights: an HDF5 file, on its own or inside a `.keras` archive."""
