"""What bakein.toml describes, and how `bakein init` finds what to put in it."""
