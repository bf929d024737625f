# docs/guides/deploying.md explains these. Each `secret` is the name of a Secret of your own,
# which must exist before the chart is installed. No value here holds a secret itself.

# The prefix of every name. By default it comes from the release's.
fullnameOverride: ""

image:
  repository: "" # required: where you pushed the image that the Dockerfile builds
  tag: "" # required; it may end in @sha256:...
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# Required: a postgres:// URL. The Secret's other keys are files in /run/stepstead/database, as for sslrootcert.
database:
  secret: ""
  key: url

# A file from `stepstead key generate`. Required, unless config.encryption has key-urls.
encryption:
  secret: ""
  key: keys

# Required: the file of docs/guides/access.md. The Secret's other keys are files beside it. Only the API mounts it.
accessKeys:
  secret: ""
  key: access.yaml
  # Gives the API's pods their service account's token, to ask Kubernetes for the keys of its tokens: docs/guides/identities.md.
  clusterIssuer: false

temporal:
  address: "" # required: HOST:PORT
  namespace: "" # required
  apiKey:
    secret: ""
    key: api-key
  tls:
    enabled: false # an API key, or any value below, turns it on too
    serverName: ""
    client:
      secret: "" # for mTLS, with tls.crt and tls.key
    ca:
      secret: "" # in place of the public authorities
      key: ca.crt

# The settings file of docs/reference/configuration.md: roles, connections, functions, max-calls and so on.
config: {}
# Secrets for `config` to name as {file: /run/secrets/NAME/KEY}.
secrets: []

api:
  replicas: 2
  # An Express execution lasts up to five minutes.
  shutdownGraceSeconds: 330
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi} # GOMEMLIMIT is 90% of this, and one execution may hold a quarter of that
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    targetCPU: 75 # percent of the request
  tls:
    secret: "" # with tls.crt and tls.key, for the service's name with and without sync-
  # The networks of the ingress controller or the load balancer, whose X-Forwarded-For and X-Forwarded-Proto are believed.
  trustedProxies: []
  service:
    type: ClusterIP
    port: 8083
    annotations: {}

worker:
  replicas: 2
  # A Lambda call lasts up to 15 minutes. A worker with nothing in hand stops at once.
  shutdownGraceSeconds: 960
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPU: 75
    # Given this, and KEDA in the cluster, the backlog counts too. The name holds the
    # installation's id, so it is known after the first start: `stepstead doctor` prints it.
    taskQueue: ""
    targetBacklog: 50 # tasks for each worker

# Temporal's Worker Deployment Versioning: an execution stays on the build that began it.
versioning:
  enabled: false
  deploymentName: "" # NAMESPACE-FULLNAME by default
  buildId: "" # image.tag by default
  # Builds that still have executions, as {tag, buildId, replicas, config}. Only the tag is required.
  # A config here replaces the one above, except for the roles if it has none.
  previous: []
  # Ids of builds that have drained. An upgrade removes no other.
  drained: []

# Runs `stepstead deploy` after each install and upgrade, if args is set.
deploy:
  args: [] # such as [/project/template.yaml, --stack=shop, --region=eu-west-1, --prune]
  configMap: "" # mounted at /project
  secret: "" # with the AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY of one of the API's keys
  caBundle: "" # for api.tls with a private authority: a mounted file, such as /project/ca.crt

# For restoring the database. Any value removes the API and the workers. `stop` does no
# more, and `store`, `both` or `nothing` then runs `stepstead restored` with that word.
recovery: ""

serviceAccount:
  create: true
  name: ""
  annotations: {} # for workload identity, such as eks.amazonaws.com/role-arn

# For config.jobs, which runs the containers of ECS, Batch and EKS tasks as Jobs.
taskJobs:
  # Existing namespaces in which the API and the workers may create, read and delete Jobs, and read pods and logs.
  namespaces: []
  # The text of each template by its file's name: --set-file 'taskJobs.templates.etl-job\.yaml=etl-job.yaml'
  templates: {}

ingress:
  enabled: false
  className: ""
  host: "" # sync-HOST is routed too
  annotations: {}
  tls:
    secret: ""

networkPolicy:
  enabled: true
  # Peers that may reach the API, besides the pods of this namespace.
  apiFrom: []
  # Peers that may read the metrics, which show no name or data of an execution.
  metricsFrom:
    - namespaceSelector: {}
  # Rules for the API and the workers. With none they may call anything, as tasks often must.
  egress: []

# For the Prometheus Operator.
monitoring:
  serviceMonitor: false
  dashboard: false # a ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads
  # The text of a rules file: --set-file monitoring.rules=examples/monitoring/alerts.yaml
  rules: ""
  labels: {}

# For every pod.
sidecars: [] # containers, such as a database's proxy; one without a securityContext gets the one below
env: []
envFrom: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# For the pods of the API and the workers.
podLabels: {}
podAnnotations: {}

# The hooks that run `migrate`, `promote`, `deploy` and `restored`. The last has a worker's resources.
jobs:
  podLabels: {}
  podAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
