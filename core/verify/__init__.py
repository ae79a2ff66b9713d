"""Searches a finished binary's bytes for the assets, and for plaintext and keys that leaked."""
