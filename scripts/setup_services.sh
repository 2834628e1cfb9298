#!/bin/sh
# Install what the tests of S3 and of the deployment run. Needs micromamba. Does nothing twice.
set -eu
folder=${CURRICULUM_TEST_SERVICES:-$HOME/.cache/curriculum-pipeline/services}

# provide FOLDER PROGRAM:PACKAGE...
provide() {
    prefix=$1 missing=
    shift
    for pair; do
        [ -x "$prefix/bin/${pair%:*}" ] || missing="$missing ${pair#*:}"
    done
    if [ -n "$missing" ]; then
        [ -d "$prefix/conda-meta" ] && action=install || action=create
        micromamba "$action" --yes --quiet --prefix "$prefix" --channel conda-forge $missing
    fi
}

provide "$folder" minio:minio-server docker-compose:docker-compose helm:kubernetes-helm kubectl:kubernetes-client
# PostgreSQL refuses to run as root, and no other user can read root's home.
[ "$(id -u)" != 0 ] || folder=/var/cache/curriculum-pipeline/services
provide "$folder" postgres:postgresql
