"""A build's batches, in order, for a trainer. `loader.dataset` has the PyTorch dataset; this imports only NumPy."""

from curriculum_pipeline.loader.batches import Batch, Loader

__all__ = ["Batch", "Loader"]
