# docker compose -f deploy/compose.yaml up --build --detach
name: curriculum

x-environment: &environment
  DAGSTER_PG_HOST: postgres
  DAGSTER_PG_PORT: "5432"
  DAGSTER_PG_PASSWORD: &postgres-password ${POSTGRES_PASSWORD:?Set it in deploy/.env, as docs/deploy.md shows.}
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_ACCESS_KEY_ID: curriculum
  AWS_SECRET_ACCESS_KEY: &minio-password ${MINIO_PASSWORD:?Set it in deploy/.env, as docs/deploy.md shows.}
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  CURRICULUM_BUCKET: curriculum

x-dagster: &dagster
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  environment: *environment
  volumes:
    - ./dagster.yaml:/opt/dagster/dagster_home/dagster.yaml:ro
    - ./workspace.yaml:/etc/curriculum/workspace.yaml:ro
  depends_on:
    code: {condition: service_healthy}

services:
  webserver:
    <<: *dagster
    command: dagster-webserver --workspace /etc/curriculum/workspace.yaml --host 0.0.0.0 --port 3000
    ports: ["127.0.0.1:${UI_PORT:-3000}:3000"]

  daemon:
    <<: *dagster
    command: dagster-daemon run --workspace /etc/curriculum/workspace.yaml

  # Runs are its child processes, so they outlive a restart of the other two, and only it has the models' keys.
  code:
    <<: *dagster
    command: dagster api grpc --module-name curriculum_pipeline.defs.definitions --host 0.0.0.0 --port 4000
    environment:
      <<: *environment
      CURRICULUM_STORE: s3://curriculum/store
      CURRICULUM_WATCH: /etc/curriculum/watch.yaml
      CURRICULUM_TEACHER_KEY: ${CURRICULUM_TEACHER_KEY:-}
      CURRICULUM_LABELER_KEY: ${CURRICULUM_LABELER_KEY:-}
    volumes:
      - ./dagster.yaml:/opt/dagster/dagster_home/dagster.yaml:ro
      - ./watch.yaml:/etc/curriculum/watch.yaml:ro
      - home:/var/lib/curriculum
    healthcheck:
      test: [CMD, dagster, api, grpc-health-check, --port, "4000"]
      timeout: 20s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_healthy}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: *postgres-password
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # While it makes the database, the image runs a server on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagster]
      interval: 5s
      start_period: 1m

  minio:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    restart: unless-stopped
    # A folder on its one disk is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/curriculum && exec minio server /data --address 0.0.0.0:9000]
    environment:
      MINIO_ROOT_USER: curriculum
      MINIO_ROOT_PASSWORD: *minio-password
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:${S3_PORT:-9000}:9000"]
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      start_period: 1m

  labeler:
    extends: {file: labeler.compose.yaml, service: labeler}
    profiles: [gpu]

volumes:
  home:
  postgres:
  minio:
  models:
