# Example rules for Prometheus. TreeringProcessDown expects jobs whose names begin with "treering".
# Every worker reports what it reads from the shared database, so those rules take the maximum.
groups:
  - name: treering-services
    rules:
      - alert: TreeringProcessDown
        expr: up{job=~"treering.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: TreeringDatabaseUnreachable
        expr: treering_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its database in time."

      - alert: TreeringCommandServiceUnreachable
        expr: treering_command_service_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} gets no answer from the command service."

      - alert: TreeringTaskFails
        expr: treering_task_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The task '{{ $labels.task }}' of {{ $labels.instance }} is dead or keeps failing. See `treering status`."

      - alert: TreeringWritesFail
        expr: |
          sum by (repository) (rate(treering_write_requests_total{outcome="failed"}[5m]))
            / sum by (repository) (rate(treering_write_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of writes to {{ $labels.repository }} fail. See the service's log."

      - alert: TreeringWritesAreSlow
        expr: |
          histogram_quantile(0.95,
            sum by (repository, le) (rate(treering_write_batch_duration_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $labels.repository }} take over a second."

      - alert: TreeringWritesTurnedAway
        expr: sum by (repository) (rate(treering_write_requests_turned_away_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Writes to {{ $labels.repository }} are turned away, because too many wait. See `treering status`."

      - alert: TreeringWritesPileUp
        expr: max by (repository) (treering_write_requests_waiting) > 500
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The waiting room of {{ $labels.repository }} is more than half full."

  - name: treering-subscriptions
    rules:
      - alert: TreeringSubscriptionParked
        expr: max by (repository, subscription) (treering_subscription_status{status="error"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.repository }}/{{ $labels.subscription }} keeps failing. See `treering status`."

      - alert: TreeringSubscriptionStalled
        expr: |
          max by (repository, subscription) (treering_subscription_lag_events) > 0
            unless max by (repository, subscription) (changes(treering_subscription_position[2m])) > 0
            unless max by (repository, subscription) (treering_subscription_status{status="error"}) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.repository }}/{{ $labels.subscription }} is behind and does not move."

      - alert: TreeringSubscriptionLags
        expr: |
          max by (repository, subscription) (treering_subscription_lag_events) > 10000
            and max by (repository, subscription) (treering_subscription_status{status="active"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repository }}/{{ $labels.subscription }} is {{ $value }} events behind."

      - alert: TreeringRebuildParked
        expr: max by (repository, subscription) (treering_rebuild_parked) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The rebuild of {{ $labels.repository }}/{{ $labels.subscription }} keeps failing. See `treering status`."

      - alert: TreeringRebuildStalled
        expr: |
          max by (repository, subscription) (treering_subscription_stalled_seconds) >= 300
            and max by (repository, subscription) (treering_rebuild_parked) == 0
        labels: {severity: warning}
        annotations:
          summary: "The rebuild of {{ $labels.repository }}/{{ $labels.subscription }} does not move. See `treering status`."

  - name: treering-hooks
    rules:
      - alert: TreeringHookFails
        expr: |
          sum by (repository, subscription, hook) (increase(treering_hook_errors_total{hook!=""}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The hook {{ $labels.hook }} of {{ $labels.repository }} has failed."

      - alert: TreeringHookErrorsRemain
        expr: max by (repository, subscription, hook) (treering_hook_uncleared_errors) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The hook {{ $labels.hook }} of {{ $labels.repository }} has errors that nobody has cleared. See `treering status`."

      - alert: TreeringHookIsSuspended
        expr: max by (repository, subscription, hook) (treering_hook_suspended) > 0
        labels: {severity: critical}
        annotations:
          summary: "The hook {{ $labels.hook }} of {{ $labels.repository }} kept timing out, and misses events until it is reactivated. See `treering status`."

      - alert: TreeringCallIsSlow
        expr: max by (repository, kind, subscription, name) (treering_call_running_seconds) >= 10
        labels: {severity: warning}
        annotations:
          summary: "A call in {{ $labels.repository }} has run for ten seconds: {{ $labels.kind }} {{ $labels.name }}. See `treering status`."

      - alert: TreeringHookHangs
        expr: max by (repository, subscription, hook) (treering_hook_running_seconds{hook!=""}) > 60
        labels: {severity: critical}
        annotations:
          summary: "The hook {{ $labels.hook }} of {{ $labels.repository }} hangs. See `treering status --traces`."

      - alert: TreeringRemoteHookFails
        expr: |
          sum by (repository, hook) (rate(treering_remote_hook_duration_seconds_count{code!="OK"}[5m]))
            / sum by (repository, hook) (rate(treering_remote_hook_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The remote hook {{ $labels.hook }} of {{ $labels.repository }} often gives no answer."

      - alert: TreeringScheduledRequestRefused
        expr: max by (repository) (treering_scheduled_requests{status="refused"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "A scheduled request in {{ $labels.repository }} was refused. See `treering status`."

      - alert: TreeringScheduleIsOverdue
        expr: max by (repository) (treering_schedule_overdue_seconds) > 60
        labels: {severity: critical}
        annotations:
          summary: "Scheduled requests in {{ $labels.repository }} do not run. See `treering status`."

  - name: treering-delivery
    rules:
      - alert: TreeringQueueIsOld
        expr: max by (repository, subscriber) (treering_queue_oldest_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Items for {{ $labels.subscriber }} have waited for over 15 minutes."

      - alert: TreeringQueueItemsFailed
        expr: max by (repository, subscriber) (treering_queue_items{status="error"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Items for {{ $labels.subscriber }} were given up: {{ $value }}. See `treering queue`."

      - alert: TreeringQueueKeysHeld
        expr: max by (repository, subscriber) (treering_queue_held_keys) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Errors keep later content events from {{ $labels.subscriber }}. See `treering status`."

      - alert: TreeringSubscriberStopped
        expr: max by (repository, subscriber) (treering_subscriber_stopped) == 1
        labels: {severity: warning}
        annotations:
          summary: "HTTP 410 has stopped the subscriber {{ $labels.subscriber }}. See `treering status`."

      - alert: TreeringPurgerStopped
        expr: max by (repository, purger) (treering_purger_stopped) == 1
        labels: {severity: critical}
        annotations:
          summary: "HTTP 410 has stopped the purger {{ $labels.purger }}. See `treering status`."

      - alert: TreeringPurgerFails
        expr: max by (repository, purger) (treering_purger_failing_seconds) > 60
        labels: {severity: critical}
        annotations:
          summary: "The purger {{ $labels.purger }} keeps failing. See `treering status`."

      - alert: TreeringPurgerLags
        expr: max by (repository, purger) (treering_purger_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The cache behind {{ $labels.purger }} is serving stale content."
