# Prometheus rules for `serve` and `worker`. With several installations, keep a copy
# for each, with a label that tells it apart in every selector.
groups:
  - name: stepstead-executions
    rules:
      - alert: StepsteadExecutionStuck
        expr: max(stepstead_executions_stuck) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: An execution cannot move. `stepstead executions --status running` shows what holds it up, or else the workers' log has it under "an execution is stuck".

      # A machine's first failure in a process may make a new series, which increase() does not count.
      # The children of Map Runs are left out, since their failures may be tolerated.
      - alert: StepsteadExecutionsFailing
        expr: |
          sum by (account, region, machine, error) (
            (stepstead_machine_failures_total{machine!~".+/children"} unless stepstead_machine_failures_total offset 10m)
            or increase(stepstead_machine_failures_total{machine!~".+/children"}[10m])
          ) > 0
        labels: {severity: ticket}
        annotations:
          summary: Executions of {{ $labels.machine }} are failing with {{ $labels.error }}. Run `stepstead executions --machine {{ $labels.machine }} --since 1h --group-by error`.

      - alert: StepsteadMachineLeftPaused
        expr: max(stepstead_machines_paused) > 0
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: A machine has been paused for four hours. `stepstead machines` shows which.

      # Only workers report stuck executions, and the API goes on accepting without them.
      - alert: StepsteadNoWorkers
        expr: absent(stepstead_executions_stuck)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No worker is up, so no Standard execution can move.

      # This also covers the children that run Map items and Parallel branches.
      - alert: StepsteadWorkflowTasksFailing
        expr: sum(rate(temporal_workflow_task_execution_failed_total{task_queue=~"stepstead-.*"}[15m])) > 0
        for: 20m
        labels: {severity: page}
        annotations:
          summary: Workflow tasks keep failing, as with a missing key or a release that cannot replay them.

      - alert: StepsteadOutboxStalled
        expr: max(stepstead_outbox_age_seconds) > 300
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Starts and callbacks are not reaching Temporal. Run `stepstead doctor`.

      - alert: StepsteadJobLeftRunning
        expr: sum(increase(stepstead_jobs_left_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A .sync job could not be stopped. The workers' log has its execution, under "gave up stopping a job".

      - alert: StepsteadUndelivered
        expr: max(stepstead_deliveries_failed) > 0
        labels: {severity: ticket}
        annotations:
          summary: A trigger has given up a delivery. Run `stepstead triggers undelivered`.

      - alert: StepsteadWorkersBehind
        expr: histogram_quantile(0.95, sum by (le) (rate(temporal_workflow_task_schedule_to_start_latency_seconds_bucket{task_queue=~"stepstead-.*"}[5m]))) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Workflow tasks wait over a second for a worker. Add workers.

      # Settings differ during a rolling change, in which a worker may take 16 minutes to stop.
      - alert: StepsteadSettingsDiffer
        expr: max(stepstead_settings_differing) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Processes have different roles, functions, connections or limits. Run `stepstead doctor`.

  # 99.9% of API requests succeed over 30 days. Each alert needs a long window to
  # show that the budget is burning, and a short one to show that it still is.
  - name: stepstead-availability
    rules:
      - record: stepstead:api_errors:ratio_rate5m
        expr: sum(rate(stepstead_api_requests_total{code=~"5.."}[5m])) / sum(rate(stepstead_api_requests_total[5m]))
      - record: stepstead:api_errors:ratio_rate30m
        expr: sum(rate(stepstead_api_requests_total{code=~"5.."}[30m])) / sum(rate(stepstead_api_requests_total[30m]))
      - record: stepstead:api_errors:ratio_rate1h
        expr: sum(rate(stepstead_api_requests_total{code=~"5.."}[1h])) / sum(rate(stepstead_api_requests_total[1h]))
      - record: stepstead:api_errors:ratio_rate6h
        expr: sum(rate(stepstead_api_requests_total{code=~"5.."}[6h])) / sum(rate(stepstead_api_requests_total[6h]))
      - record: stepstead:api_errors:ratio_rate3d
        expr: sum(rate(stepstead_api_requests_total{code=~"5.."}[3d])) / sum(rate(stepstead_api_requests_total[3d]))

      - alert: StepsteadErrorBudgetBurningFast
        expr: |
          (stepstead:api_errors:ratio_rate1h > 14.4 * 0.001 and stepstead:api_errors:ratio_rate5m > 14.4 * 0.001)
          or (stepstead:api_errors:ratio_rate6h > 6 * 0.001 and stepstead:api_errors:ratio_rate30m > 6 * 0.001)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The API has spent 2% of its error budget in an hour, or 5% in six.

      - alert: StepsteadErrorBudgetBurning
        expr: stepstead:api_errors:ratio_rate3d > 0.001 and stepstead:api_errors:ratio_rate6h > 0.001
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: The API has spent 10% of its error budget in three days.

      # A server that is down counts no errors. Every process has the first gauge, and only workers have the second.
      - alert: StepsteadAPIDown
        expr: absent(stepstead_executions_running unless stepstead_executions_stuck)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No `serve` is up and can read the database.
