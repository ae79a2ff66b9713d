"""Turns assets into C. They are packed if need be, then stored in an encoding, in shards."""
