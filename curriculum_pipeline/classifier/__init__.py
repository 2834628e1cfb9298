"""The model that scores documents: its rubric, its training and its use."""
