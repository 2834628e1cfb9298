#!/bin/sh
# Serve the labeler on a machine with an NVIDIA GPU and uv. Further arguments go to `vllm serve`.
set -eu
host=${LABELER_HOST:-127.0.0.1}

if [ -n "${CURRICULUM_LABELER_KEY:-}" ]; then
    # From the environment, so that it does not show in the list of processes.
    export VLLM_API_KEY="$CURRICULUM_LABELER_KEY"
elif [ "$host" != 127.0.0.1 ]; then
    echo "LABELER_HOST=$host lets other machines in. Set CURRICULUM_LABELER_KEY to a secret of your own." >&2
    exit 2
fi

export VLLM_NO_USAGE_STATS=1 HF_HUB_DISABLE_TELEMETRY=1
exec uvx --python 3.12 --from vllm==0.36.0 vllm serve --config "$(dirname "$0")/labeler.yaml" \
    --host "$host" --port "${LABELER_PORT:-8000}" "$@"
