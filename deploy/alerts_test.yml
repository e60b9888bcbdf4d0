# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a busy sale that sells out raises nothing
    interval: 1m
    input_series:
      - { series: 'doorbuster_server_up{server="redis"}', values: 1 0 1x20 }
      - { series: 'doorbuster_instances{role="worker"}', values: 1x20 }
      - { series: 'doorbuster_queue_age_seconds{lane="0"}', values: 2x20 }
      - { series: 'doorbuster_claims_total{outcome="sold_out"}', values: 0+9000x20 }
      - { series: 'doorbuster_claims_total{outcome="overloaded"}', values: 0+10x20 }
      - { series: 'doorbuster_claim_seconds_bucket{le="0.064"}', values: 0+9000x20 }
      - { series: 'doorbuster_claim_seconds_bucket{le="+Inf"}', values: 0+9010x20 }
      - { series: 'doorbuster_redis_memory_bytes', values: 50x20 }
      - { series: 'doorbuster_redis_memory_limit_bytes', values: 100x20 }
      - { series: 'doorbuster_outstanding_ops_age_seconds', values: 1x20 }
      - { series: 'doorbuster_drained_claims_total{result="insufficient_points"}', values: 0+5x20 }
      - { series: 'doorbuster_dead_letters', values: 0x20 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: [] }

  - name: nothing is scraped
    interval: 1m
    input_series:
      - { series: 'up{job="sale"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterSilent
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: No API or worker is being scraped. }

  - name: one process has lost PostgreSQL
    interval: 1m
    input_series:
      - { series: 'doorbuster_server_up{job="sale",instance="a",server="postgres"}', values: 1x10 }
      - { series: 'doorbuster_server_up{job="sale",instance="b",server="postgres"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterServerDown
        exp_alerts:
          - exp_labels: { job: sale, server: postgres, severity: page }
            exp_annotations: { summary: An API or a worker cannot read postgres. }

  - name: the API reports the worker's death
    interval: 1m
    input_series:
      - { series: 'doorbuster_instances{job="sale",instance="a",role="worker"}', values: 1 1 0x8 }
      - { series: 'doorbuster_instances{job="sale",instance="b",role="worker"}', values: 1 1 stale }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterInstanceMissing
        exp_alerts:
          - exp_labels: { job: sale, role: worker, severity: page }
            exp_annotations: { summary: No worker is running. }

  - name: one lane is stuck
    interval: 1m
    input_series:
      - { series: 'doorbuster_queue_age_seconds{job="sale",lane="0"}', values: 0x10 }
      - { series: 'doorbuster_queue_age_seconds{job="sale",lane="1"}', values: 0+60x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterQueueBehind
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: Claims wait more than 30 seconds for the ledger. }

  - name: a tenth of the claims is turned away
    interval: 1m
    input_series:
      - { series: 'doorbuster_claims_total{job="sale",outcome="won"}', values: 0+900x10 }
      - { series: 'doorbuster_claims_total{job="sale",outcome="overloaded"}', values: 0+100x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterClaimsRefused
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: More than 5% of claims get 503. }

  - name: a few winners among many losers get no code
    interval: 15s
    input_series:
      - { series: 'doorbuster_claims_total{job="sale",outcome="sold_out"}', values: 0+9000x40 }
      - { series: 'doorbuster_claims_total{job="sale",outcome="unconfirmed"}', values: 0+5x20 100x19 }
    alert_rule_test:
      - eval_time: 4m
        alertname: DoorbusterWinnersWaiting
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: 'Winners get 202 and no code, because the ledger is down or behind.' }
      - { eval_time: 8m, alertname: DoorbusterWinnersWaiting, exp_alerts: [] }

  - name: a tenth of the claims is slow
    interval: 1m
    input_series:
      - { series: 'doorbuster_claim_seconds_bucket{job="sale",le="0.512"}', values: 0+90x10 }
      - { series: 'doorbuster_claim_seconds_bucket{job="sale",le="+Inf"}', values: 0+100x10 }
    alert_rule_test:
      - eval_time: 9m
        alertname: DoorbusterClaimsSlow
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: One claim in a hundred takes more than half a second. }

  - name: Redis is nearly full
    interval: 1m
    input_series:
      - { series: 'doorbuster_redis_memory_bytes{job="sale"}', values: 90x10 }
      - { series: 'doorbuster_redis_memory_limit_bytes{job="sale"}', values: 100x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterRedisMemory
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: A Redis primary uses more than 85% of its memory. }

  - name: an op is not applied
    interval: 1m
    input_series:
      - { series: 'doorbuster_outstanding_ops_age_seconds{job="sale"}', values: 0+60x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterOpsStalled
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: A committed change to live stock has not reached Redis. }

  - name: a claim loses its unit
    interval: 1m
    input_series:
      - { series: 'doorbuster_drained_claims_total{job="sale",result="unit_taken"}', values: _ _ 1x20 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterConflicts
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: The ledger has rejected claims that Redis proposed. }
      - { eval_time: 15m, alertname: DoorbusterConflicts, exp_alerts: [] }

  - name: an entry cannot be recorded
    interval: 1m
    input_series:
      - { series: 'doorbuster_dead_letters{job="sale"}', values: 0 1x9 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterDeadLetters
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: Queue items could not be recorded. }

  - name: one reader of the feed lags, and another fails at a row
    interval: 1m
    input_series:
      - { series: 'doorbuster_feed_lag_seconds{job="sale",reader="inbox"}', values: 0+60x9 }
      - { series: 'doorbuster_feed_lag_seconds{job="sale",reader="trending"}', values: 2x9 }
      - { series: 'doorbuster_feed_failures{job="sale",reader="webhooks"}', values: 0 1x8 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DoorbusterFeedBehind
        exp_alerts:
          - exp_labels: { job: sale, reader: inbox, severity: page }
            exp_annotations: { summary: "A reader of the feed lags, or could not handle a row." }
          - exp_labels: { job: sale, reader: webhooks, severity: page }
            exp_annotations: { summary: "A reader of the feed lags, or could not handle a row." }

  - name: units are set aside and restocked
    interval: 1m
    input_series:
      - { series: 'doorbuster_set_aside_units{job="sale"}', values: 0 40x4 0x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: DoorbusterSetAside
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: Units that may have been shown are kept off sale. }
      - { eval_time: 8m, alertname: DoorbusterSetAside, exp_alerts: [] }

  - name: a receiver is down
    interval: 1m
    input_series:
      - { series: 'doorbuster_webhook_wait_seconds{job="sale"}', values: 0+60x20 }
    alert_rule_test:
      - { eval_time: 10m, alertname: DoorbusterWebhookFailing, exp_alerts: [] }
      - eval_time: 16m
        alertname: DoorbusterWebhookFailing
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: A receiver has not accepted its events for 15 minutes. }

  - name: the mail server is down
    interval: 1m
    input_series:
      - { series: 'doorbuster_mail_down{job="sale"}', values: 0 1x10 }
    alert_rule_test:
      - { eval_time: 3m, alertname: DoorbusterMailDown, exp_alerts: [] }
      - eval_time: 7m
        alertname: DoorbusterMailDown
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: Mail has not been going out for 5 minutes. }

  - name: a backup was restored
    interval: 1m
    input_series:
      - { series: 'doorbuster_stopped{job="sale"}', values: 0 1x4 0x5 }
    alert_rule_test:
      - eval_time: 1m
        alertname: DoorbusterStopped
        exp_alerts:
          - exp_labels: { job: sale, severity: page }
            exp_annotations: { summary: "PostgreSQL may have gone back in time, and nothing is sold until the owner resumes." }
      - { eval_time: 8m, alertname: DoorbusterStopped, exp_alerts: [] }

  - name: a lock is stuck
    interval: 1m
    input_series:
      - { series: 'doorbuster_lock_wait_seconds_bucket{job="sale",le="4.096"}', values: 0x20 }
      - { series: 'doorbuster_lock_wait_seconds_bucket{job="sale",le="16.384"}', values: 0+1x20 }
      - { series: 'doorbuster_lock_wait_seconds_bucket{job="sale",le="+Inf"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: DoorbusterLockWaits
        exp_alerts:
          - exp_labels: { job: sale, severity: ticket }
            exp_annotations: { summary: Admin operations wait long for their locks. }
