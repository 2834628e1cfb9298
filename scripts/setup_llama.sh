#!/bin/sh
# Install llama-server and SmolLM2 for the tests of labelling. Needs micromamba and uv. Does nothing twice.
set -eu
cd "$(dirname "$0")/.."
folder=${CURRICULUM_TEST_LLAMA:-$HOME/.cache/curriculum-pipeline/llama}

if [ ! -x "$folder/env/bin/llama-server" ]; then
    micromamba create --yes --quiet --prefix "$folder/env" --channel conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$folder/smollm2.gguf" ]; then
    HF_HUB_DISABLE_TELEMETRY=1 uv run python scripts/convert_to_gguf.py "$folder/smollm2.gguf"
fi
