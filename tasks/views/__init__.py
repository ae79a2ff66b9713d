"""What `bakein inspect` shows. Each view has `recognises`, `as_json` and `as_text`."""
