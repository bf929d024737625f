{{- $fullname := include "stepstead.fullname" . }}
{{- $metadata := include "stepstead.metadata" (list . $fullname) | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata: {{- include "stepstead.metadata" (list . (print $fullname "-metrics")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a worker that is stopping may have calls in hand for minutes
  selector: {{- include "stepstead.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "stepstead.selector" . | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/component]
  endpoints:
    - port: metrics
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- nindent 2 . }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{- $dashboard := include "stepstead.metadata" (list . (print $fullname "-dashboard")) | fromYaml }}
{{- $_ := merge $dashboard.labels .Values.monitoring.labels (dict "grafana_dashboard" "1") }}
metadata: {{- toYaml $dashboard | nindent 2 }}
data:
  {{ $fullname }}.json: {{ .Files.Get "dashboards/stepstead.json" | toJson }}
{{- end }}
