"""`curriculum explain`: from a place in the run to the documents there and what put them there, and back."""
