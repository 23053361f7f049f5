# Example rules for Prometheus. docs/operations.md says what to do when one fires.
groups:
  - name: scoregate
    rules:
      - alert: ScoregateLedgerDown
        expr: scoregate_ledger_up == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "Submissions to {{ $labels.game }} are refused" }
      - alert: ScoregateRankerDown
        expr: scoregate_ranker_up == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "A Redis is down, full or read-only" }
      - alert: ScoregateLedgerRewound
        expr: increase(scoregate_lost_entries_total[1h]) > 0 or (scoregate_lost_entries_total > 0 unless scoregate_lost_entries_total offset 1h)
        labels: { severity: page }
        annotations: { summary: "The ledger has lost acknowledged results of {{ $labels.game }}; have them sent again" }
      - alert: ScoregateSubmissionsRefused
        expr: rate(scoregate_refused_submissions_total[5m]) > 0 or rate(scoregate_results_total{verdict="invalid"}[5m]) > 0
        for: 10m
        labels: { severity: page }
        annotations: { summary: "Results keep being refused, and count nowhere" }
      - alert: ScoregateLedgerRefuses
        expr: increase(scoregate_refused_submissions_total{code="ledger_refused"}[10m]) > 0
        labels: { severity: page }
        annotations: { summary: "The ledger refuses results for good; the log says why" }
      - alert: ScoregateLateResults
        expr: increase(scoregate_late_results_total[10m]) > 0
        labels: { severity: ticket }
        annotations: { summary: "Results have missed their period on {{ $labels.board }} of {{ $labels.game }}" }
      - alert: ScoregateWebhookBehind
        expr: time() - (scoregate_webhook_waiting_timestamp_seconds > 0) > 900
        labels: { severity: ticket }
        annotations: { summary: "The webhook {{ $labels.webhook }} is behind on {{ $labels.game }}" }
      - alert: ScoregateBoardUnavailable
        expr: scoregate_layout_ready == 0 and scoregate_layout_live == 1
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.board }} of {{ $labels.game }} cannot be read" }
      - alert: ScoregateSegmentsFull
        expr: increase(scoregate_unsegmented_total[10m]) > 0
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.board }} of {{ $labels.game }} is at max_segments" }
      - alert: ScoregateBoardBehind
        expr: scoregate_layout_lag_entries > 10000 and scoregate_layout_live == 1
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.board }} of {{ $labels.game }} is behind the log" }
      - alert: ScoregateWrongRanks
        expr: scoregate_audit_wrong_players > 0 and scoregate_layout_live == 1
        labels: { severity: page }
        annotations: { summary: "{{ $labels.board }} of {{ $labels.game }} has players wrong; pay no prize from it" }
      - alert: ScoregateWrongLedgerTables
        expr: scoregate_audit_ledger_wrong_players > 0
        labels: { severity: page }
        annotations: { summary: "Standings of {{ $labels.game }} differ from its log" }
      - alert: ScoregateShadowDiverged
        expr: scoregate_diff_verdict{verdict="diverged"} == 1
        labels: { severity: ticket }
        annotations: { summary: "The shadow {{ $labels.layout }} of {{ $labels.board }} diverged" }
      - alert: ScoregateAuditOverdue
        expr: time() - scoregate_audit_timestamp_seconds > 2 * 86400
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.game }} has not been audited for two days" }
      - alert: ScoregateOverloaded
        expr: avg_over_time(scoregate_admission_queue_fullness[5m]) > 0.5
        labels: { severity: page }
        annotations: { summary: "{{ $labels.game }} is near the most that it can take" }
      - alert: ScoregateSlowRequests
        expr: histogram_quantile(0.99, sum by (le, route) (rate(scoregate_request_seconds_bucket{route=~".*/(results|top|around|.player.)"}[5m]))) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.route }} is slow" }
      - alert: ScoregateCasesWaiting
        expr: scoregate_oldest_case_age_seconds > 86400
        labels: { severity: ticket }
        annotations: { summary: "A case of {{ $labels.game }} has waited for a day" }
      - alert: ScoregateRedisNearlyFull
        expr: scoregate_redis_memory_bytes / (scoregate_redis_memory_max_bytes > 0) > 0.8
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "Redis has too little room for a rebuild" }
      - alert: ScoregateRedisFragmented
        expr: scoregate_redis_fragmentation_ratio > 1.5 and scoregate_redis_memory_bytes > 1e9
        for: 1h
        labels: { severity: ticket }
        annotations: { summary: "Redis holds much memory that it does not use" }
      - alert: ScoregateRedisUnfit
        expr: scoregate_redis_unfit == 1
        labels: { severity: page }
        annotations: { summary: "Redis is set to evict, and gateways will refuse to start" }
