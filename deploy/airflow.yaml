# What Airflow needs to run the steps as pods. Apply it in `kubernetes.namespace`, and set the subject at the end to the
# account that Airflow's tasks run as.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: labelmill-airflow
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # The last two are for `kubernetes.workers`.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete, deletecollection]
  - apiGroups: [""]
    resources: [services]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: labelmill-airflow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: labelmill-airflow
subjects:
  - kind: ServiceAccount
    name: airflow-worker
    namespace: airflow
