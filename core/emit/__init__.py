"""Values to C: names, escaping, array encodings and templates."""
