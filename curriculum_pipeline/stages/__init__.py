"""The work behind each asset, as plain functions of files and settings."""
