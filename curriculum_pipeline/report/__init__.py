"""Pages that show a result: one file each, which works offline."""
