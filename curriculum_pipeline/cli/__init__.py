"""The `curriculum` command."""
