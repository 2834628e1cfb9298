# docker build -f deploy/Dockerfile -t curriculum-pipeline .
FROM python:3.11-slim-bookworm AS base

FROM base AS install
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/curriculum/venv UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /opt/curriculum/source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra deploy --extra ray --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra deploy --extra ray --no-editable

# Numba would compile for the builder's own CPU, and then again in every container on another kind.
FROM base AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM base AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH}
COPY --from=install /opt/curriculum/venv /opt/curriculum/venv
ENV PATH=/opt/curriculum/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/curriculum/kernels \
    CURRICULUM_HOME=/var/lib/curriculum \
    DAGSTER_HOME=/opt/dagster/dagster_home \
    DAGSTER_DISABLE_TELEMETRY=1 RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1 \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 RAYON_NUM_THREADS=1
# Numba passes over a cache that it cannot write to, so the kernels are the user's too.
RUN useradd --uid 10001 --create-home curriculum \
    && install -d -o curriculum "$NUMBA_CACHE_DIR" "$CURRICULUM_HOME" "$DAGSTER_HOME"
USER 10001
WORKDIR /home/curriculum
# These builds compile the kernels, and show that the image works.
RUN export CURRICULUM_HOME="$PWD/trial/home" DAGSTER_HOME="" \
    && curriculum build sample: --out trial/first \
    && curriculum build sample: --out trial/second --schedule resample --holdout 0.1 \
    && rm -r trial
CMD ["curriculum", "--help"]
