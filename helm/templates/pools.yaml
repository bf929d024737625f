{{- define "stepstead.poolContainer" -}}
ports:
  {{- if eq .component "api" }}
  - {name: api, containerPort: 8083}
  {{- end }}
  - {name: metrics, containerPort: 9090}
# The key service and the database may be slow to answer at the start.
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 3
{{- if eq .component "api" }}
# Requests go on coming until every proxy has heard that the pod is leaving.
lifecycle:
  preStop:
    sleep: {seconds: 10}
{{- end }}
{{- end }}

{{- define "stepstead.poolPod" -}}
{{- $ := first . }}{{ $pool := last . -}}
serviceAccountName: {{ include "stepstead.serviceAccount" $ | quote }}
# The rest is for preStop, and for giving up the lease.
terminationGracePeriodSeconds: {{ add $pool.shutdownGraceSeconds 30 }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - {topologyKey: {{ . }}, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $pool.labels }}}}
  {{- end }}
{{- end }}

{{- $pools := include "stepstead.pools" . | fromJsonArray }}
{{- include "stepstead.validateBuilds" (list . $pools) }}
{{- range $pool := $pools }}
{{- $args := list "worker" }}
{{- $needs := list "database" "temporal" "service" }}
{{- if eq .component "api" }}
  {{- $args = list "serve" "--listen=:8083" }}
  {{- $needs = append $needs "api" }}
{{- end }}
{{- $args = concat $args (list "--metrics-listen=:9090" (printf "--shutdown-grace=%ds" (int .shutdownGraceSeconds))) }}
{{- with .buildId }}
  {{- $args = concat $args (list (print "--deployment-name=" (include "stepstead.deploymentName" $)) (print "--build-id=" .)) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "stepstead.metadata" (list $ .name) | nindent 2 }}
  {{- with .buildId }}
  annotations:
    stepstead/deployment-name: {{ include "stepstead.deploymentName" $ | quote }}
    stepstead/build-id: {{ quote . }}
  {{- end }}
data:
  stepstead.yaml: | {{- toYaml .config | nindent 4 }}
  {{- range $name, $text := $.Values.taskJobs.templates }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
{{- if not $.Values.recovery }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "stepstead.metadata" (list $ .name) | nindent 2 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ int .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{ toJson .labels }}
  template:
    metadata:
      labels: {{- merge dict .labels $.Values.podLabels | toYaml | nindent 8 }}
      {{- /* The settings are read once, so a change must replace the pods. */}}
      annotations: {{- merge (dict "stepstead/config" (toJson .config | sha256sum)) $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "stepstead.pod" (dict
        "root" $ "tag" .tag "resources" .resources "args" $args "needs" $needs "configMap" .name
        "token" (or $.Values.taskJobs.namespaces (and (eq .component "api") $.Values.accessKeys.clusterIssuer))
        "container" (include "stepstead.poolContainer" . | fromYaml)
        "pod" (include "stepstead.poolPod" (list $ .) | fromYaml)) | nindent 6 }}
{{- if .disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "stepstead.metadata" (list $ .name) | nindent 2 }}
spec:
  maxUnavailable: {{ .disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson .labels }}
{{- end }}
{{- end }}
{{- end }}
