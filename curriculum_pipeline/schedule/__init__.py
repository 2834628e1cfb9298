"""Arrays in, arrays out: which document goes to which step, and where the stream is cut."""
