"""What the user declares in bacs.toml."""
