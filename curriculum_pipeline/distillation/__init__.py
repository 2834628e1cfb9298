"""From a corpus and a rubric to a classifier: the hops as plain functions, and what they keep."""
