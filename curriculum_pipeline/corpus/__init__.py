"""Formats in, documents out."""
