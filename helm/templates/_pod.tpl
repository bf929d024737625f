{{/*
Returns the spec of a pod that runs one command, as YAML. It takes
  root, tag, resources, args
  needs      what the command uses, of: database, temporal, service, api, project
  configMap  for a service
  token      whether it calls Kubernetes
  container  and
  pod        more fields of each
Secrets are mounted as whole directories, since Kubernetes never updates a variable or a subPath.
*/}}
{{- define "stepstead.pod" -}}
{{- $values := .root.Values -}}
{{- $env := dict -}}
{{- $secrets := dict -}}

{{- if has "database" .needs -}}
  {{- $_ := set $secrets "database" $values.database.secret -}}
  {{- $_ := set $env "STEPSTEAD_DATABASE_URL_FILE" (print "/run/stepstead/database/" $values.database.key) -}}
{{- end -}}

{{- if has "temporal" .needs }}{{ with $values.temporal -}}
  {{- $_ := set $env "TEMPORAL_ADDRESS" .address -}}
  {{- $_ := set $env "TEMPORAL_NAMESPACE" .namespace -}}
  {{- if or .tls.enabled .tls.serverName .tls.client.secret .tls.ca.secret .apiKey.secret -}}
    {{- $_ := set $env "TEMPORAL_TLS" "true" -}}
  {{- end -}}
  {{- with .tls.serverName }}{{ $_ := set $env "TEMPORAL_TLS_SERVER_NAME" . }}{{ end -}}
  {{- with .tls.client.secret -}}
    {{- $_ := set $secrets "temporal-client" . -}}
    {{- $_ := set $env "TEMPORAL_TLS_CLIENT_CERT_PATH" "/run/stepstead/temporal-client/tls.crt" -}}
    {{- $_ := set $env "TEMPORAL_TLS_CLIENT_KEY_PATH" "/run/stepstead/temporal-client/tls.key" -}}
  {{- end -}}
  {{- if .tls.ca.secret -}}
    {{- $_ := set $secrets "temporal-ca" .tls.ca.secret -}}
    {{- $_ := set $env "TEMPORAL_TLS_SERVER_CA_CERT_PATH" (print "/run/stepstead/temporal-ca/" .tls.ca.key) -}}
  {{- end -}}
  {{- if .apiKey.secret -}}
    {{- $_ := set $secrets "temporal-api-key" .apiKey.secret -}}
    {{- $_ := set $env "STEPSTEAD_TEMPORAL_API_KEY_FILE" (print "/run/stepstead/temporal-api-key/" .apiKey.key) -}}
  {{- end -}}
{{- end }}{{ end -}}

{{- if and (has "service" .needs) $values.encryption.secret -}}
  {{- $_ := set $secrets "encryption" $values.encryption.secret -}}
  {{- $_ := set $env "STEPSTEAD_KEY_FILE" (print "/run/stepstead/encryption/" $values.encryption.key) -}}
{{- end -}}

{{- if has "api" .needs -}}
  {{- $_ := set $secrets "access" $values.accessKeys.secret -}}
  {{- $_ := set $env "STEPSTEAD_ACCESS_KEYS" (print "/run/stepstead/access/" $values.accessKeys.key) -}}
  {{- with $values.api.trustedProxies }}{{ $_ := set $env "STEPSTEAD_TRUSTED_PROXIES" (join "," .) }}{{ end -}}
  {{- with $values.api.tls.secret -}}
    {{- $_ := set $secrets "tls" . -}}
    {{- $_ := set $env "STEPSTEAD_TLS_CERT_FILE" "/run/stepstead/tls/tls.crt" -}}
    {{- $_ := set $env "STEPSTEAD_TLS_KEY_FILE" "/run/stepstead/tls/tls.key" -}}
  {{- end -}}
{{- end -}}

{{- $volumes := list -}}
{{- $mounts := list -}}
{{- range $name, $secret := $secrets -}}
  {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) -}}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/run/stepstead/" $name) "readOnly" true) -}}
{{- end -}}
{{- if has "service" .needs -}}
  {{- $_ := set $env "STEPSTEAD_CONFIG" "/etc/stepstead/stepstead.yaml" -}}
  {{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" .configMap)) -}}
  {{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/stepstead" "readOnly" true) -}}
  {{- range $i, $secret := $values.secrets -}}
    {{- $volumes = append $volumes (dict "name" (print "secret-" $i) "secret" (dict "secretName" $secret)) -}}
    {{- $mounts = append $mounts (dict "name" (print "secret-" $i) "mountPath" (print "/run/secrets/" $secret) "readOnly" true) -}}
  {{- end -}}
{{- end -}}

{{- $givenEnv := $values.env -}}
{{- if has "project" .needs }}{{ with $values.deploy -}}
  {{- with .configMap -}}
    {{- $volumes = append $volumes (dict "name" "project" "configMap" (dict "name" .)) -}}
    {{- $mounts = append $mounts (dict "name" "project" "mountPath" "/project" "readOnly" true) -}}
  {{- end -}}
  {{- with .caBundle }}{{ $_ := set $env "AWS_CA_BUNDLE" . }}{{ end -}}
  {{- /* The API's key replaces any AWS credentials that are meant for the workers. */ -}}
  {{- $key := list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" -}}
  {{- $givenEnv = list -}}
  {{- range $values.env }}{{ if not (has .name (append $key "AWS_SESSION_TOKEN")) }}{{ $givenEnv = append $givenEnv . }}{{ end }}{{ end -}}
  {{- range $key -}}
    {{- $givenEnv = append $givenEnv (dict "name" . "valueFrom" (dict "secretKeyRef" (dict "name" $values.deploy.secret "key" .))) -}}
  {{- end -}}
{{- end }}{{ end -}}

{{- with dig "limits" "memory" "" .resources }}{{ $_ := set $env "GOMEMLIMIT" (include "stepstead.heapLimit" .) }}{{ end -}}
{{- range $values.env }}{{ $_ := unset $env .name }}{{ end -}}
{{- $variables := list -}}
{{- range $name, $value := $env }}{{ $variables = append $variables (dict "name" $name "value" $value) }}{{ end -}}

{{ toYaml .pod }}
automountServiceAccountToken: {{ not (empty .token) }}
enableServiceLinks: false {{- /* they would begin with STEPSTEAD_, as settings do */}}
securityContext: {{ toJson $values.podSecurityContext }}
{{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- /* Kubernetes starts such a container first and stops it last, and a Job does not wait for it. */}}
{{- with $values.sidecars }}
initContainers:
  {{- range . }}
  - {{ merge (dict "restartPolicy" "Always") . (hasKey . "securityContext" | ternary dict (dict "securityContext" $values.securityContext)) | toJson }}
  {{- end }}
{{- end }}
containers:
  - name: stepstead
    image: {{ printf "%s:%s" $values.image.repository .tag | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args: {{ toJson .args }}
    env: {{- concat $variables $givenEnv | toYaml | nindent 6 }}
    {{- with $values.envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    resources: {{ toJson .resources }}
    securityContext: {{ toJson $values.securityContext }}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts: {{- concat $mounts $values.volumeMounts | toYaml | nindent 6 }}
    {{- with .container }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
volumes: {{- concat $volumes $values.volumes | toYaml | nindent 2 }}
{{- end }}

{{/* Takes a memory limit. A tenth is left for what Go's collector does not count. */}}
{{- define "stepstead.heapLimit" -}}
{{- $unit := regexFind "[MG]i?$" . -}}
{{- $bytes := get (dict "M" 1e6 "G" 1e9 "Mi" 1048576 "Gi" 1073741824) $unit | mulf (trimSuffix $unit .) -}}
{{- divf (mulf $bytes 0.9) 1048576 | int }}MiB
{{- end }}
