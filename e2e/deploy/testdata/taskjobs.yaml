taskJobs:
  namespaces: [jobs]
  templates:
    job.yaml: |
      apiVersion: batch/v1
      kind: Job
      spec:
        activeDeadlineSeconds: 3600
        template:
          spec:
            securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: main
                image: registry.example.com/{name}:1
                args: [load, "Ref::day"]
                env:
                  - {name: PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
                  - {name: MODE, value: slow}
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
config:
  jobs:
    "etl-*": {kubernetes: {namespace: jobs, template: job.yaml}}
