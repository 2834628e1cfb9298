# Values for Dagster's own chart. Set the image and the database's host; docs/deploy.md has the commands.

dagsterWebserver:
  image: &image
    repository: registry.example.com/curriculum-pipeline
    tag: "0.2.0"
    pullPolicy: IfNotPresent
  # The chart's port 80 would need root.
  service: {type: ClusterIP, port: 3000}
  readinessProbe:
    httpGet: {path: /server_info, port: 3000}
  envConfigMaps: &settings [{name: curriculum}]
  envSecrets: &s3 [{name: curriculum-s3}]
  securityContext: &unprivileged
    runAsNonRoot: true
    runAsUser: 10001
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  resources: &small
    requests: {cpu: 500m, memory: 2Gi}

dagsterDaemon:
  image: *image
  envConfigMaps: *settings
  envSecrets: *s3
  securityContext: *unprivileged
  resources: *small
  runCoordinator:
    config:
      queuedRunCoordinator:
        # The most run pods at once.
        maxConcurrentRuns: 16
  # It would fail the runs that a whole build starts inside its own pod, since no Job has their names.
  runMonitoring:
    enabled: false

dagster-user-deployments:
  deployments:
    - name: curriculum
      image: *image
      dagsterApiGrpcArgs: [--module-name, curriculum_pipeline.defs.definitions]
      port: 4000
      # Or its small resources would replace those of the runs.
      includeConfigInLaunchedRuns: {enabled: false}
      env:
        - {name: CURRICULUM_WATCH, value: /etc/curriculum/watch.yaml}
      envConfigMaps: *settings
      envSecrets: *s3
      securityContext: *unprivileged
      resources: *small
      volumes:
        - name: watch
          configMap: {name: curriculum-watch}
      volumeMounts:
        - {name: watch, mountPath: /etc/curriculum, readOnly: true}

runLauncher:
  type: K8sRunLauncher
  config:
    k8sRunLauncher:
      imagePullPolicy: IfNotPresent
      envConfigMaps: *settings
      envSecrets: *s3
      securityContext: *unprivileged
      failPodOnRunFailure: true
      # A run starts as many workers as these limits allow, at a core and 1.5 GB each. docs/sizing.md has the disk.
      resources:
        requests: {cpu: "8", memory: 24Gi, ephemeral-storage: 50Gi}
        limits: {cpu: "8", memory: 24Gi}
      volumes:
        - {name: home, emptyDir: {}}
      volumeMounts:
        - {name: home, mountPath: /var/lib/curriculum}
      runK8sConfig:
        jobSpecConfig: {ttlSecondsAfterFinished: 86400}

# A database of your own. The chart's has a password built in.
postgresql:
  enabled: false
  postgresqlHost: postgres.example.com
  postgresqlUsername: dagster
  postgresqlDatabase: dagster
  postgresqlPassword: ""
generatePostgresqlPasswordSecret: false
generateCeleryConfigSecret: false
global:
  postgresqlSecretName: curriculum-postgres

computeLogManager:
  type: S3ComputeLogManager
  config:
    s3ComputeLogManager:
      bucket: {env: CURRICULUM_BUCKET}
      prefix: dagster
      skipEmptyFiles: true

retention:
  enabled: true
ingress:
  enabled: false
telemetry:
  enabled: false
