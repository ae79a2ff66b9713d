"""All that is particular to MACE: its kernel map and its tuning layouts."""
