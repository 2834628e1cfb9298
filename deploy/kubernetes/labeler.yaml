apiVersion: apps/v1
kind: Deployment
metadata:
  name: labeler
spec:
  # Only a distillation needs a GPU: kubectl -n curriculum scale deployment labeler --replicas 1
  replicas: 0
  # A rolling update would wait for a spare GPU.
  strategy: {type: Recreate}
  progressDeadlineSeconds: 1800
  selector:
    matchLabels: {app: labeler}
  template:
    metadata:
      labels: {app: labeler}
    spec:
      automountServiceAccountToken: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.36.0
          args: [--config, /etc/labeler/labeler.yaml, --host, 0.0.0.0, --port, "8000"]
          env:
            - name: VLLM_API_KEY
              valueFrom:
                secretKeyRef: {name: curriculum-models, key: CURRICULUM_LABELER_KEY}
            - {name: VLLM_NO_USAGE_STATS, value: "1"}
            - {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
          # It first downloads the model and compiles it, for which this allows 20 minutes.
          startupProbe:
            httpGet: &health {path: /health, port: http}
            periodSeconds: 10
            failureThreshold: 120
          readinessProbe:
            httpGet: *health
            timeoutSeconds: 5
          livenessProbe:
            httpGet: *health
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/labeler, readOnly: true}
            - {name: cache, mountPath: /root/.cache}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: config
          configMap: {name: labeler}
        - name: cache
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: labeler
spec:
  type: ClusterIP
  selector: {app: labeler}
  ports:
    - {name: http, port: 8000, targetPort: http}
