"""The Dagster layer: assets, checks and jobs over the stages."""
