"""Where files are kept, how they are named, and how they appear: on a disk, on S3 or on the Hugging Face Hub."""

from curriculum_pipeline.storage.files import atomic, digest_of, remembered_digest
from curriculum_pipeline.storage.names import LEDGER, home, key_of
from curriculum_pipeline.storage.places import Place, Remote, place

__all__ = ["LEDGER", "Place", "Remote", "atomic", "digest_of", "home", "key_of", "place", "remembered_digest"]
