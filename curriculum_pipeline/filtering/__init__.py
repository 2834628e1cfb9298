"""Keep some of the documents of a corpus, going by their scores, in the format that they came in."""
