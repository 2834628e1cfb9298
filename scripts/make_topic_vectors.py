"""Write curriculum_pipeline/classifier/topics.npz: for each GPT-2 token, the topics of the web pages that use it.

    python scripts/make_topic_vectors.py ../shared/data/fineweb/*.parquet

This is latent semantic analysis of unlabelled FineWeb documents (ODC-By 1.0). A trained model keeps what it needs of
the table, so changing it changes no existing model.
"""

import sys

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.classifier.bags import bags_of
from curriculum_pipeline.ragged import Ragged

DIMENSIONS = 128
TOKENS = 2048
LARGEST = 7  # Of the stored integers.


def main() -> None:
    tokenizer = pretrained.tokenizer()
    texts = [text for path in sorted(sys.argv[1:]) for text in pq.read_table(path)["text"].to_pylist()]
    bags = bags_of(tokenizer.encode(Ragged.from_texts(texts)), TOKENS)
    # " Water", "water" and " water" are one word.
    words = np.unique([piece.strip().lower() for piece in tokenizer.token_bytes.texts()], return_inverse=True)[1]
    counts = sparse.csr_array((bags.weights, words[bags.tokens], bags.offsets), (len(texts), words.max() + 1))
    counts.sum_duplicates()
    rarity = np.log((len(texts) + 1) / (np.bincount(counts.indices, minlength=counts.shape[1]) + 1))
    axes = randomized_svd(normalize(counts * rarity).astype(np.float32), DIMENSIONS, n_iter=4, random_state=0)[2]
    vectors = (axes * rarity).T
    steps = np.abs(vectors).max(1, keepdims=True).clip(1e-4) / LARGEST
    np.savez_compressed(
        pretrained.TOPICS,
        words=words.astype(np.uint16),
        vectors=np.rint(vectors / steps).astype(np.int8),
        steps=steps.astype(np.float16),
    )


if __name__ == "__main__":
    main()
