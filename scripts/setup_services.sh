#!/bin/sh
# Install MinIO for the tests of S3. Needs micromamba. Does nothing twice.
set -eu
folder=${CURRICULUM_TEST_SERVICES:-$HOME/.cache/curriculum-pipeline/services}

if [ ! -x "$folder/bin/minio" ]; then
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge minio-server
fi
