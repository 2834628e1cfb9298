#!/bin/sh
# Install what the tests of S3 and of the deployment run. Needs micromamba. Does nothing twice.
set -eu
folder=${CURRICULUM_TEST_SERVICES:-$HOME/.cache/curriculum-pipeline/services}

missing=
for pair in minio:minio-server postgres:postgresql docker-compose:docker-compose helm:kubernetes-helm \
    kubectl:kubernetes-client; do
    [ -x "$folder/bin/${pair%:*}" ] || missing="$missing ${pair#*:}"
done

if [ -n "$missing" ]; then
    [ -d "$folder/conda-meta" ] && action=install || action=create
    micromamba "$action" --yes --quiet --prefix "$folder" --channel conda-forge $missing
fi
