# The instance of the Compose deployment. On Kubernetes, Dagster's chart makes one from kubernetes/values.yaml.
storage:
  postgres:
    postgres_db:
      hostname: {env: DAGSTER_PG_HOST}
      port: {env: DAGSTER_PG_PORT}
      db_name: dagster
      username: dagster
      password: {env: DAGSTER_PG_PASSWORD}

compute_logs:
  module: dagster_aws.s3.compute_log_manager
  class: S3ComputeLogManager
  config:
    bucket: {env: CURRICULUM_BUCKET}
    prefix: dagster
    skip_empty_files: true

concurrency:
  runs:
    # Each run starts a worker on every core of the one machine.
    max_concurrent_runs: 2

# A run that died with its container would otherwise hold its place in the queue for ever.
run_monitoring:
  enabled: true
  max_runtime_seconds: 86400

retention:
  sensor:
    purge_after_days: {skipped: 7}

telemetry:
  enabled: false
nux:
  enabled: false
