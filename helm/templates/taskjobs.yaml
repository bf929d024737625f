{{- $name := include "stepstead.fullname" . }}
{{- range $namespace := .Values.taskJobs.namespaces }}
{{- /* Two releases of one name may share a namespace for their Jobs. */}}
{{- $metadata := include "stepstead.metadata" (list $ (print $.Release.Namespace "-" $name)) | fromYaml }}
{{- $_ := set $metadata "namespace" $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "stepstead.serviceAccount" $ | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
