# Over either example, this turns on what is left.
image: {pullSecrets: [registry]}
temporal:
  apiKey: {secret: temporal-key}
  tls:
    serverName: example.com
    client: {secret: certificate}
    ca: {secret: certificate, key: tls.crt}
config:
  max-history-events: 1000000 # which Helm holds as a float
  max-calls: 1000000
api:
  autoscaling: {enabled: true}
  disruptionBudget: {maxUnavailable: 50%}
  tls: {secret: certificate}
  service: {type: LoadBalancer, port: 443, annotations: {example.com/scheme: internal}}
worker:
  resources: {limits: {memory: 1.5Gi}}
  autoscaling: {enabled: true, taskQueue: stepstead-abc}
versioning:
  enabled: true
  previous:
    # Their settings map no function, so an execution that starts on one of them fails.
    - {tag: v0.0.9, config: {retention: 8d}}
    - tag: v0.0.8@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      buildId: Old_Build+8
      replicas: 1
      config: {retention: 7d}
ingress: {enabled: true, host: states.example.com, className: internal, tls: {secret: certificate}}
networkPolicy:
  egress:
    - to: [{podSelector: {}}]
monitoring: {serviceMonitor: true, dashboard: true, labels: {release: prometheus}}
sidecars: [{name: proxy, image: "proxy:1", args: [--port=5432]}]
env: [{name: AWS_REGION, value: eu-west-1}]
envFrom: [{secretRef: {name: more, optional: true}}]
volumes: [{name: more, secret: {secretName: certificate}}]
volumeMounts: [{name: more, mountPath: /more}]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
podLabels: {azure.workload.identity/use: "true"}
podAnnotations: {example.com/team: payments}
jobs: {podLabels: {sidecar.istio.io/inject: "false"}, podAnnotations: {example.com/team: payments}}
