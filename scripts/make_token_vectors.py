"""Write curriculum_pipeline/classifier/gpt2.npz, so that training needs no network.

It holds GPT-2's tokenizer and its token embeddings (MIT licence), reduced to their leading principal components
and rounded to a few bits each. Retrain the bundled model after changing it.
"""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from curriculum_pipeline.classifier.pretrained import PRETRAINED, STEPS
from curriculum_pipeline.tokenizer import Tokenizer

REPOSITORY = "openai-community/gpt2"
DIMENSIONS = 128


def main() -> None:
    with safe_open(hf_hub_download(REPOSITORY, "model.safetensors"), "np") as weights:
        embeddings = weights.get_tensor("wte.weight").astype(np.float64)
    embeddings -= embeddings.mean(0)
    axes = np.linalg.eigh(embeddings.T @ embeddings)[1][:, ::-1][:, :DIMENSIONS]
    vectors = embeddings @ axes / np.linalg.norm(embeddings, axis=1, keepdims=True)
    np.savez_compressed(
        PRETRAINED,
        vectors=np.rint(vectors / vectors.std() * STEPS).astype(np.int8),
        tokenizer=np.frombuffer(Tokenizer.load(REPOSITORY).definition.encode(), np.uint8),
    )


if __name__ == "__main__":
    main()
