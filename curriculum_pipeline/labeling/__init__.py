"""Labels from language models: the teacher, the evolution of the labeler's prompt, and the labeler."""
