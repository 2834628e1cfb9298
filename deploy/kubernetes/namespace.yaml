apiVersion: v1
kind: Namespace
metadata:
  name: curriculum
---
# Dagster has no login, and vLLM's key does not guard all of its routes. `kubectl port-forward` still gets in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: own-namespace-only
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
