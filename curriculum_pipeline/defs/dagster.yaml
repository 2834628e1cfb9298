# Seeds the Dagster instance in CURRICULUM_HOME. Edit the copy there, or set DAGSTER_HOME to use your own.
telemetry:
  enabled: false
nux:
  enabled: false

# Capturing each step's output would start helper processes and take the terminal from the progress bars.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
