# Prometheus alert rules. docs/operating/operations.md says what to do about each.
#
# They take one scrape job for one installation, with its APIs and its workers.
# Every process reports the installation's gauges, hence max and not sum.
groups:
  - name: doorbuster
    rules:
      - alert: DoorbusterSilent
        expr: absent(doorbuster_server_up)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No API or worker is being scraped.

      - alert: DoorbusterServerDown
        expr: min by (job, server) (doorbuster_server_up) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: An API or a worker cannot read {{ $labels.server }}.

      - alert: DoorbusterInstanceMissing
        expr: max by (job, role) (doorbuster_instances) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No {{ $labels.role }} is running.

      - alert: DoorbusterQueueBehind
        expr: max by (job) (doorbuster_queue_age_seconds) > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Claims wait more than 30 seconds for the ledger.

      - alert: DoorbusterClaimsRefused
        expr: >
          sum by (job) (rate(doorbuster_claims_total{outcome=~"overloaded|unavailable"}[2m]))
          / sum by (job) (rate(doorbuster_claims_total[2m])) > 0.05
        for: 2m
        labels: { severity: page }
        annotations:
          summary: More than 5% of claims get 503.

      # Winners are few beside losers, so this is no share of all claims.
      - alert: DoorbusterWinnersWaiting
        expr: sum by (job) (rate(doorbuster_claims_total{outcome="unconfirmed"}[1m])) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Winners get 202 and no code, because the ledger is down or behind.

      - alert: DoorbusterClaimsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(doorbuster_claim_seconds_bucket[2m]))) > 0.5
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: One claim in a hundred takes more than half a second.

      - alert: DoorbusterRedisMemory
        expr: max by (job) (doorbuster_redis_memory_bytes / doorbuster_redis_memory_limit_bytes) > 0.85
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A Redis primary uses more than 85% of its memory.

      - alert: DoorbusterOpsStalled
        expr: max by (job) (doorbuster_outstanding_ops_age_seconds) > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A committed change to live stock has not reached Redis.

      # A series starts with its first conflict, which increase alone would miss.
      - alert: DoorbusterConflicts
        expr: >
          sum by (job) (
            (doorbuster_drained_claims_total{result=~"lost|unit_taken|limit_reached|repeated"} unless doorbuster_drained_claims_total offset 10m)
            or increase(doorbuster_drained_claims_total{result=~"lost|unit_taken|limit_reached|repeated"}[10m])
          ) > 0
        labels: { severity: ticket }
        annotations:
          summary: The ledger has rejected claims that Redis proposed.

      - alert: DoorbusterDeadLetters
        expr: max by (job) (doorbuster_dead_letters) > 0
        labels: { severity: page }
        annotations:
          summary: Queue items could not be recorded.

      - alert: DoorbusterFeedBehind
        expr: max by (job, reader) (doorbuster_feed_lag_seconds) > 60 or max by (job, reader) (doorbuster_feed_failures) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A reader of the feed lags, or could not handle a row.

      - alert: DoorbusterWebhookFailing
        expr: max by (job) (doorbuster_webhook_wait_seconds) > 900
        labels: { severity: ticket }
        annotations:
          summary: A receiver has not accepted its events for 15 minutes.

      - alert: DoorbusterMailDown
        expr: max by (job) (doorbuster_mail_down) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Mail has not been going out for 5 minutes.

      - alert: DoorbusterStopped
        expr: max by (job) (doorbuster_stopped) > 0
        labels: { severity: page }
        annotations:
          summary: PostgreSQL may have gone back in time, and nothing is sold until the owner resumes.

      - alert: DoorbusterSetAside
        expr: max by (job) (doorbuster_set_aside_units) > 0
        labels: { severity: ticket }
        annotations:
          summary: Units that may have been shown are kept off sale.

      - alert: DoorbusterLockWaits
        expr: histogram_quantile(0.9, sum by (job, le) (rate(doorbuster_lock_wait_seconds_bucket[10m]))) > 5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Admin operations wait long for their locks.
