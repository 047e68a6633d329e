"""The `combandit` command."""
