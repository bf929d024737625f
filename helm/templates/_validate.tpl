{{/* What values.schema.json cannot say, or cannot say in a sentence. */}}
{{- define "stepstead.validate" -}}
{{- with .Values -}}
{{- $_ := required "Set image.repository to where you pushed the image that the Dockerfile builds." .image.repository -}}
{{- $_ := required "Set image.tag to the image's tag." .image.tag -}}
{{- $_ := required "Set database.secret to the name of a Secret that holds the PostgreSQL URL." .database.secret -}}
{{- $_ := required "Set accessKeys.secret to the name of a Secret that holds the API's access keys." .accessKeys.secret -}}
{{- $_ := required "Set temporal.address to the host and port of Temporal." .temporal.address -}}
{{- $_ := required "Set temporal.namespace to a Temporal namespace that exists." .temporal.namespace -}}
{{- if not (or .encryption.secret (dig "encryption" "key-urls" "" .config) (dig "encryption" "key-file" "" .config)) -}}
  {{- fail "Set encryption.secret to the name of a Secret that holds a file from `stepstead key generate`, or list a key service in config.encryption.key-urls." -}}
{{- end -}}
{{- if and .deploy.args (not .deploy.secret) -}}
  {{- fail "Set deploy.secret to the name of a Secret with the AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY of one of the API's keys." -}}
{{- end -}}
{{- if and .ingress.enabled (not .ingress.host) -}}
  {{- fail "Set ingress.host to the name that clients call." -}}
{{- end -}}
{{- if and .networkPolicy.enabled (not .networkPolicy.apiFrom) (or .ingress.enabled (ne .api.service.type "ClusterIP")) -}}
  {{- fail "Set networkPolicy.apiFrom to admit the ingress controller or the load balancer, or nothing from outside the namespace will reach the API." -}}
{{- end -}}
{{- if has $.Release.Namespace .taskJobs.namespaces -}}
  {{- fail "Give tasks' Jobs a namespace of their own: whoever can create a Job in the release's can read its Secrets." -}}
{{- end -}}
{{- if and .taskJobs.namespaces (not .serviceAccount.create) (not .serviceAccount.name) -}}
  {{- fail "Set serviceAccount.name, or every pod with the default account could create Jobs in taskJobs.namespaces." -}}
{{- end -}}
{{- if hasKey (.taskJobs.templates | default dict) "stepstead.yaml" -}}
  {{- fail "Rename stepstead.yaml in taskJobs.templates, since that is the settings file." -}}
{{- end -}}
{{- if and .versioning.previous (not .versioning.enabled) -}}
  {{- fail "Set versioning.enabled, without which no build in versioning.previous runs." -}}
{{- end -}}
{{- end -}}

{{- $owned := dict
  "listen" "api.service" "metrics-listen" "monitoring" "shutdown-grace" "api.shutdownGraceSeconds and worker.shutdownGraceSeconds"
  "database-url" "database.secret" "database-url-file" "database.secret" "key-file" "encryption.secret"
  "access-keys" "accessKeys.secret" "insecure-no-auth" "accessKeys.secret" "tls-cert-file" "api.tls.secret" "tls-key-file" "api.tls.secret"
  "trusted-proxies" "api.trustedProxies" "temporal-api-key-file" "temporal.apiKey.secret" "deployment-name" "versioning.deploymentName" "build-id" "versioning.buildId" -}}
{{- range append .Values.versioning.previous .Values -}}
  {{- range $setting, $_ := .config -}}
    {{- with get $owned $setting }}{{ fail (printf "Take %s out of config, and use %s." $setting .) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/*
Takes (root, pools). An execution that is pinned to a build cannot move without that build's
workers, so an upgrade must say what becomes of each. Only a Helm that reaches the cluster can tell,
by the builds' ConfigMaps, which outlast a recovery.
*/}}
{{- define "stepstead.validateBuilds" -}}
{{- $ := first . -}}
{{- $kept := list -}}
{{- range last . -}}
  {{- with .buildId -}}
    {{- if has . $kept }}{{ fail (printf "Build %s is listed twice. Take it out of versioning.previous." .) }}{{ end -}}
    {{- $kept = append $kept . -}}
  {{- end -}}
{{- end -}}
{{- range (lookup "v1" "ConfigMap" $.Release.Namespace "").items -}}
  {{- $build := dig "metadata" "annotations" "stepstead/build-id" "" . -}}
  {{- $deployment := dig "metadata" "annotations" "stepstead/deployment-name" "" . -}}
  {{- $ours := eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" .) $.Release.Name -}}
  {{- if and $ours $build (not (has $build $.Values.versioning.drained)) -}}
    {{- if not (has $build $kept) -}}
      {{- fail (printf "This would remove the workers of build %s and strand its executions. Keep it in versioning.previous, or list it in versioning.drained once Temporal shows it drained." $build) -}}
    {{- else if ne $deployment (include "stepstead.deploymentName" $) -}}
      {{- fail (printf "Set versioning.deploymentName back to %s, to which the executions of build %s are pinned." $deployment $build) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}
