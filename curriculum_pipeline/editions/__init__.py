"""A corpus that grows: each look at its roots may give a new edition, and the published ones never change."""
