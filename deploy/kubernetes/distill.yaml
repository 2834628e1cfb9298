# A distillation's hops share files and SQLite databases, so it runs in one pod, on a disk that outlives the pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: distillation
  namespace: curriculum
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: distill
  namespace: curriculum
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {fsGroup: 10001}
      containers:
        - name: distill
          image: registry.example.com/curriculum-pipeline:0.2.0
          args:
            - curriculum
            - distill
            - s3://curriculum/corpus
            - --out=/var/lib/curriculum/model.safetensors
            - --labeler-url=http://labeler:8000/v1
          envFrom:
            - configMapRef: {name: curriculum}
            - secretRef: {name: curriculum-s3}
            - secretRef: {name: curriculum-models}
          resources:
            limits: {cpu: "8", memory: 24Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/curriculum}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: distillation}
