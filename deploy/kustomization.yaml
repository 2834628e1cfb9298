# kubectl apply -k deploy
# It lies here because Kustomize reads no file above its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: curriculum
resources:
  - kubernetes/namespace.yaml
  - kubernetes/labeler.yaml

configMapGenerator:
  - name: labeler
    files: [labeler.yaml]
  # kubernetes/values.yaml names these two, so their names must not change with their content.
  - name: curriculum-watch
    options: {disableNameSuffixHash: true}
    files: [watch.yaml]
  - name: curriculum
    options: {disableNameSuffixHash: true}
    literals:
      - CURRICULUM_BUCKET=curriculum
      - CURRICULUM_STORE=s3://curriculum/store
      - AWS_DEFAULT_REGION=us-east-1
      # - AWS_ENDPOINT_URL=http://minio.storage:9000
      - CURRICULUM_PARTS_PER_RUN=64
      - CURRICULUM_STEPS_PER_RUN=8
