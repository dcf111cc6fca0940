# For `promtool test rules`.
rule_files: [alerts.yaml]
tests:
  - name: a restart is no outage, and other jobs are not ours
    interval: 1m
    input_series:
      - series: 'up{job="treering-worker", instance="a"}'
        values: 1 0 1 0x5
      - series: 'up{job="other", instance="b"}'
        values: 0x8
    alert_rule_test:
      - {alertname: TreeringProcessDown, eval_time: 1m, exp_alerts: []}
      - {alertname: TreeringProcessDown, eval_time: 4m, exp_alerts: []}
      - alertname: TreeringProcessDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: treering-worker, instance: a}
            exp_annotations:
              summary: "a does not answer scrapes."

  - name: one slow scrape is no outage
    interval: 1m
    input_series:
      - series: 'treering_database_up{instance="a"}'
        values: 1 0 1 0x5
    alert_rule_test:
      - {alertname: TreeringDatabaseUnreachable, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringDatabaseUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a cannot read its database in time."

  - name: a worker is cut off
    interval: 1m
    input_series:
      - series: 'treering_command_service_up{instance="a"}'
        values: 1 0 1 0x5
    alert_rule_test:
      - {alertname: TreeringCommandServiceUnreachable, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringCommandServiceUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "The worker a gets no answer from the command service."

  - name: refusals are no failures
    interval: 1m
    input_series:
      - series: 'treering_write_requests_total{repository="r", outcome="refused"}'
        values: 0+100x30
      - series: 'treering_write_requests_total{repository="r", outcome="failed"}'
        values: 0+1x15 35+20x14
    alert_rule_test:
      - {alertname: TreeringWritesFail, eval_time: 15m, exp_alerts: []}
      - alertname: TreeringWritesFail
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r}
            exp_annotations:
              summary: "Over 5% of writes to r fail. See the service's log."

  - name: writes turn slow
    interval: 1m
    input_series:
      - series: 'treering_write_batch_duration_seconds_bucket{repository="r", le="1.0"}'
        values: 0+60x15 900x20
      - series: 'treering_write_batch_duration_seconds_bucket{repository="r", le="2.5"}'
        values: 0+60x36
      - series: 'treering_write_batch_duration_seconds_bucket{repository="r", le="+Inf"}'
        values: 0+60x36
    alert_rule_test:
      - {alertname: TreeringWritesAreSlow, eval_time: 15m, exp_alerts: []}
      - alertname: TreeringWritesAreSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r}
            exp_annotations:
              summary: "Writes to r take over a second."

  - name: two workers raise one alert
    interval: 1m
    input_series:
      - series: 'treering_subscription_status{repository="r", subscription="s", status="error", instance="a"}'
        values: 0 1 0 1x5
      - series: 'treering_subscription_status{repository="r", subscription="s", status="error", instance="b"}'
        values: 0 1 0 1x5
    alert_rule_test:
      - {alertname: TreeringSubscriptionParked, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringSubscriptionParked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, subscription: s}
            exp_annotations:
              summary: "r/s keeps failing. See `treering status`."

  - name: a subscription that is idle, parked or moving has not stalled
    interval: 1m
    input_series:
      - series: 'treering_subscription_lag_events{repository="r", subscription="s"}'
        values: 5x20
      - series: 'treering_subscription_position{repository="r", subscription="s"}'
        values: 0+9x10 90x10
      - series: 'treering_subscription_lag_events{repository="r", subscription="idle"}'
        values: 0x20
      - series: 'treering_subscription_position{repository="r", subscription="idle"}'
        values: 7x20
      - series: 'treering_subscription_lag_events{repository="r", subscription="parked"}'
        values: 5x20
      - series: 'treering_subscription_position{repository="r", subscription="parked"}'
        values: 7x20
      - series: 'treering_subscription_status{repository="r", subscription="parked", status="error"}'
        values: 1x20
    alert_rule_test:
      - {alertname: TreeringSubscriptionStalled, eval_time: 10m, exp_alerts: []}
      - alertname: TreeringSubscriptionStalled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, subscription: s}
            exp_annotations:
              summary: "r/s is behind and does not move."

  - name: a new projection may be far behind
    interval: 1m
    input_series:
      - series: 'treering_subscription_lag_events{repository="r", subscription="s"}'
        values: 20000x30
      - series: 'treering_subscription_status{repository="r", subscription="s", status="active"}'
        values: 0x15 1x15
    alert_rule_test:
      - {alertname: TreeringSubscriptionLags, eval_time: 15m, exp_alerts: []}
      - alertname: TreeringSubscriptionLags
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscription: s}
            exp_annotations:
              summary: "r/s is 20000 events behind."

  - name: a single error shows, and passes
    interval: 1m
    input_series:
      - series: 'treering_hook_errors_total{repository="r", subscription="s", hook="audit"}'
        values: 0x4 1x20
    alert_rule_test:
      - {alertname: TreeringHookFails, eval_time: 4m, exp_alerts: []}
      - {alertname: TreeringHookFails, eval_time: 20m, exp_alerts: []}
      - alertname: TreeringHookFails
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscription: s, hook: audit}
            exp_annotations:
              summary: "The hook audit of r has failed."

  - name: a command hook hangs
    interval: 1m
    input_series:
      - series: 'treering_hook_running_seconds{repository="r", hook="slugs"}'
        values: 0 30 90
    alert_rule_test:
      - {alertname: TreeringHookHangs, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringHookHangs
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, hook: slugs}
            exp_annotations:
              summary: "The hook slugs of r hangs. See `treering status --traces`."

  - name: a remote hook goes away
    interval: 1m
    input_series:
      - series: 'treering_remote_hook_duration_seconds_count{repository="r", hook="legal", code="OK"}'
        values: 0+50x10 500x15
      - series: 'treering_remote_hook_duration_seconds_count{repository="r", hook="legal", code="UNAVAILABLE"}'
        values: _x11 50+50x15
    alert_rule_test:
      - {alertname: TreeringRemoteHookFails, eval_time: 10m, exp_alerts: []}
      - alertname: TreeringRemoteHookFails
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, hook: legal}
            exp_annotations:
              summary: "The remote hook legal of r often gives no answer."

  - name: a subscriber takes nothing
    interval: 1m
    input_series:
      - series: 'treering_queue_oldest_age_seconds{repository="r", subscriber="mail"}'
        values: 0+60x30
    alert_rule_test:
      - {alertname: TreeringQueueIsOld, eval_time: 15m, exp_alerts: []}
      - alertname: TreeringQueueIsOld
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscriber: mail}
            exp_annotations:
              summary: "Items for mail have waited for over 15 minutes."

  - name: waiting items have not failed
    interval: 1m
    input_series:
      - series: 'treering_queue_items{repository="r", subscriber="mail", status="queued"}'
        values: 9x20
      - series: 'treering_queue_items{repository="r", subscriber="mail", status="error"}'
        values: 0x10 2x10
    alert_rule_test:
      - {alertname: TreeringQueueItemsFailed, eval_time: 10m, exp_alerts: []}
      - alertname: TreeringQueueItemsFailed
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscriber: mail}
            exp_annotations:
              summary: "Items for mail were given up: 2. See `treering queue`."

  - name: a cache takes no purges
    interval: 1m
    input_series:
      - series: 'treering_purger_lag_seconds{repository="r", purger="cdn"}'
        values: 0+60x10
    alert_rule_test:
      - {alertname: TreeringPurgerLags, eval_time: 3m, exp_alerts: []}
      - alertname: TreeringPurgerLags
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, purger: cdn}
            exp_annotations:
              summary: "The cache behind cdn is serving stale content."

  - name: a task recovers once, and then does not
    interval: 1m
    input_series:
      - series: 'treering_task_healthy{instance="a", task="tidy"}'
        values: 1 0 1 0x5
    alert_rule_test:
      - {alertname: TreeringTaskFails, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringTaskFails
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, task: tidy}
            exp_annotations:
              summary: "The task 'tidy' of a is dead or keeps failing. See `treering status`."

  - name: a burst is turned away, and later an overload that lasts
    interval: 1m
    input_series:
      - series: 'treering_write_requests_turned_away_total{repository="r"}'
        values: 0 500x10 600+100x10
    alert_rule_test:
      - {alertname: TreeringWritesTurnedAway, eval_time: 6m, exp_alerts: []}
      - alertname: TreeringWritesTurnedAway
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r}
            exp_annotations:
              summary: "Writes to r are turned away, because too many wait. See `treering status`."

  - name: requests wait for the writer
    interval: 1m
    input_series:
      - series: 'treering_write_requests_waiting{repository="r"}'
        values: 900 900 20 900x10
    alert_rule_test:
      - {alertname: TreeringWritesPileUp, eval_time: 5m, exp_alerts: []}
      - alertname: TreeringWritesPileUp
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r}
            exp_annotations:
              summary: "The waiting room of r is more than half full."

  - name: a rebuild runs, and then keeps failing
    interval: 1m
    input_series:
      - series: 'treering_rebuild_parked{repository="r", subscription="s"}'
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: TreeringRebuildParked, eval_time: 5m, exp_alerts: []}
      - alertname: TreeringRebuildParked
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscription: s}
            exp_annotations:
              summary: "The rebuild of r/s keeps failing. See `treering status`."

  - name: a rebuild stands still without failing
    interval: 1m
    input_series:
      - series: 'treering_subscription_stalled_seconds{repository="r", subscription="s"}'
        values: 0+60x10
      - series: 'treering_rebuild_parked{repository="r", subscription="s"}'
        values: 0x10
    alert_rule_test:
      - {alertname: TreeringRebuildStalled, eval_time: 4m, exp_alerts: []}
      - alertname: TreeringRebuildStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscription: s}
            exp_annotations:
              summary: "The rebuild of r/s does not move. See `treering status`."

  - name: errors are cleared in time, and later ones are not
    interval: 1m
    input_series:
      - series: 'treering_hook_uncleared_errors{repository="r", subscription="s", hook="audit"}'
        values: 3x8 0 1x15
    alert_rule_test:
      - {alertname: TreeringHookErrorsRemain, eval_time: 12m, exp_alerts: []}
      - alertname: TreeringHookErrorsRemain
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscription: s, hook: audit}
            exp_annotations:
              summary: "The hook audit of r has errors that nobody has cleared. See `treering status`."

  - name: a command hook's errors count once, however many replicas tell of them
    interval: 1m
    input_series:
      - series: 'treering_hook_uncleared_errors{repository="r", hook="slugs", instance="a"}'
        values: 2x15
      - series: 'treering_hook_uncleared_errors{repository="r", hook="slugs", instance="b"}'
        values: 2x15
    alert_rule_test:
      - alertname: TreeringHookErrorsRemain
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, hook: slugs}
            exp_annotations:
              summary: "The hook slugs of r has errors that nobody has cleared. See `treering status`."

  - name: a hook is suspended, and reactivated
    interval: 1m
    input_series:
      - series: 'treering_hook_suspended{repository="r", subscription="s", hook="audit"}'
        values: 0 1 0
    alert_rule_test:
      - {alertname: TreeringHookIsSuspended, eval_time: 0m, exp_alerts: []}
      - {alertname: TreeringHookIsSuspended, eval_time: 2m, exp_alerts: []}
      - alertname: TreeringHookIsSuspended
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, subscription: s, hook: audit}
            exp_annotations:
              summary: "The hook audit of r kept timing out, and misses events until it is reactivated. See `treering status`."

  - name: a purger takes long
    interval: 1m
    input_series:
      - series: 'treering_call_running_seconds{repository="r", kind="purger", name="cdn"}'
        values: 9 69
    alert_rule_test:
      - {alertname: TreeringCallIsSlow, eval_time: 0m, exp_alerts: []}
      - alertname: TreeringCallIsSlow
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, kind: purger, name: cdn}
            exp_annotations:
              summary: "A call in r has run for ten seconds: purger cdn. See `treering status`."

  - name: an error holds its key
    interval: 1m
    input_series:
      - series: 'treering_queue_held_keys{repository="r", subscriber="search"}'
        values: 0x5 2x10
    alert_rule_test:
      - {alertname: TreeringQueueKeysHeld, eval_time: 8m, exp_alerts: []}
      - alertname: TreeringQueueKeysHeld
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscriber: search}
            exp_annotations:
              summary: "Errors keep later content events from search. See `treering status`."

  - name: a webhook is gone
    interval: 1m
    input_series:
      - series: 'treering_subscriber_stopped{repository="r", subscriber="mail"}'
        values: 0 1
    alert_rule_test:
      - {alertname: TreeringSubscriberStopped, eval_time: 0m, exp_alerts: []}
      - alertname: TreeringSubscriberStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r, subscriber: mail}
            exp_annotations:
              summary: "HTTP 410 has stopped the subscriber mail. See `treering status`."

  - name: a purger's receiver is gone
    interval: 1m
    input_series:
      - series: 'treering_purger_stopped{repository="r", purger="cdn"}'
        values: 0 1
    alert_rule_test:
      - {alertname: TreeringPurgerStopped, eval_time: 0m, exp_alerts: []}
      - alertname: TreeringPurgerStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, purger: cdn}
            exp_annotations:
              summary: "HTTP 410 has stopped the purger cdn. See `treering status`."

  - name: a purger fails briefly, and then for good
    interval: 1m
    input_series:
      - series: 'treering_purger_failing_seconds{repository="r", purger="cdn"}'
        values: 3 0 30 90
    alert_rule_test:
      - {alertname: TreeringPurgerFails, eval_time: 2m, exp_alerts: []}
      - alertname: TreeringPurgerFails
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r, purger: cdn}
            exp_annotations:
              summary: "The purger cdn keeps failing. See `treering status`."

  - name: a scheduled request is late, then refused, then dismissed
    interval: 1m
    input_series:
      - series: 'treering_schedule_overdue_seconds{repository="r"}'
        values: 1 61 0 0
      - series: 'treering_scheduled_requests{repository="r", status="waiting"}'
        values: 1 1 0 0
      - series: 'treering_scheduled_requests{repository="r", status="refused"}'
        values: 0 0 1 0
    alert_rule_test:
      - {alertname: TreeringScheduleIsOverdue, eval_time: 0m, exp_alerts: []}
      - alertname: TreeringScheduleIsOverdue
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, repository: r}
            exp_annotations:
              summary: "Scheduled requests in r do not run. See `treering status`."
      - {alertname: TreeringScheduledRequestRefused, eval_time: 1m, exp_alerts: []}
      - alertname: TreeringScheduledRequestRefused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, repository: r}
            exp_annotations:
              summary: "A scheduled request in r was refused. See `treering status`."
      - {alertname: TreeringScheduledRequestRefused, eval_time: 3m, exp_alerts: []}
