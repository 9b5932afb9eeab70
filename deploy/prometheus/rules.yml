groups:
  - name: langid-records
    rules:
      - record: langid:vote_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (le) (rate(langid_vote_latency_seconds_bucket[5m])))
      - record: langid:errors:ratio_5m
        expr: >-
          sum(rate(grpc_server_handled_total{grpc_service="langid.v1.LanguageIdentifier", grpc_code=~"Internal|InvalidArgument|DeadlineExceeded"}[5m]))
          / sum(rate(grpc_server_handled_total{grpc_service="langid.v1.LanguageIdentifier"}[5m]))
      - record: langid:calls:increase_1h
        expr: sum(increase(langid_calls_total[1h]))
      - record: langid:outcome:share_1h
        expr: sum by (outcome) (rate(langid_calls_total[1h])) / scalar(sum(rate(langid_calls_total[1h])))
      - record: langid:language:share_1h
        expr: >-
          sum by (language) (rate(langid_calls_total{outcome="identified"}[1h]))
          / scalar(sum(rate(langid_calls_total{outcome="identified"}[1h])))
  - name: langid-alerts
    rules:
      - alert: LangidDown
        expr: up{job="langid"} == 0 or langid_serving == 0 or absent(up{job="langid"})
        for: 1m
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langiddown}
      - alert: LangidSlowVotes
        expr: langid:vote_latency_seconds:p99_5m > 0.6
        for: 5m
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidslowvotes}
      - alert: LangidErrors
        expr: langid:errors:ratio_5m > 0.02 or sum(increase(langid_vote_failures_total[5m])) > 0
        for: 2m
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langiderrors}
      - alert: LangidRefusingCalls
        expr: sum(increase(langid_refusals_total[5m])) > 0
        for: 2m
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidrefusingcalls}
      - alert: LangidManyUndecided
        expr: langid:outcome:share_1h{outcome="undecided"} > 0.3 and on () langid:calls:increase_1h >= 30
        for: 15m
        labels: {severity: ticket}
        annotations: {runbook: docs/runbook.md#langidmanyundecided}
      - alert: LangidManyWithoutSpeech
        expr: langid:outcome:share_1h{outcome="no_speech"} > 0.4 and on () langid:calls:increase_1h >= 30
        for: 15m
        labels: {severity: ticket}
        annotations: {runbook: docs/runbook.md#langidmanywithoutspeech}
      # In Compose the target is always there, so a bridge counts only once it has been seen.
      - alert: LangidBridgeDown
        expr: >-
          up{job="langid-bridge", pod!=""} == 0
          or (up{job="langid-bridge"} == 0 or absent(up{job="langid-bridge"}))
          and on () max(max_over_time(up{job="langid-bridge"}[1d])) == 1
        for: 1m
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidbridgedown}
      # increase() misses a loss that comes before a process's first scrape. So any count fires in
      # a series that is new, or whose process is.
      - alert: LangidBridgeLosingPosts
        expr: >-
          increase(langid_bridge_webhook_posts_total{ending="lost"}[15m]) > 0
          or langid_bridge_webhook_posts_total{ending="lost"} > 0
          unless last_over_time(langid_bridge_webhook_posts_total{ending="lost"}[1d] offset 15m)
          or langid_bridge_webhook_posts_total{ending="lost"} > 0
          and ignoring (ending) changes(process_start_time_seconds{job="langid-bridge"}[15m]) > 0
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidbridgelosingposts}
      - alert: LangidBridgeFailingCalls
        expr: sum by (reason) (increase(langid_bridge_failures_total{reason=~"full|no_server"}[15m])) > 0
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidbridgefailingcalls}
      # Anyone who finds the port can cause a few of these, so they must last.
      - alert: LangidBridgeRejectingSenders
        expr: sum by (reason) (increase(langid_bridge_failures_total{reason=~"unauthorised|malformed"}[10m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {runbook: docs/runbook.md#langidbridgerejectingsenders}

  # A Bernoulli CUSUM (Page, 1954) of each rate below: the log-likelihood ratio that its odds have
  # risen or fallen twentyfold from the site's own baseline. It adds up by the call, so it needs no
  # window and suits any volume. The rules depend on their order. docs/runbook.md has the figures.
  #
  #   check       events                                   trials
  #   calls       calls                                    seconds
  #   language    calls identified as the language         identified calls
  #   wrong       wrong routes of the language's speakers  its confirmations
  - name: langid-cusum
    interval: 1m
    rules:
      # Measured, so that a missed evaluation or another interval does not change the counts.
      - record: langid:cusum:step_seconds
        expr: clamp_max(time() - last_over_time(langid:cusum:timestamp_seconds[15m]), 300)
      - record: langid:cusum:timestamp_seconds
        expr: vector(time())
      - record: langid:cusum:events
        labels: {check: calls}
        expr: (sum(rate(langid_calls_total[5m])) or vector(0)) * on () langid:cusum:step_seconds
      - record: langid:cusum:trials
        labels: {check: calls}
        expr: langid:cusum:step_seconds
      # ">= 0" drops the NaN of the very first step.
      - record: langid:cusum:events
        labels: {check: language}
        expr: sum by (language) (rate(langid_calls_total{outcome="identified"}[5m])) * scalar(langid:cusum:step_seconds) >= 0
      - record: langid:cusum:trials
        labels: {check: language}
        expr: 0 * langid:cusum:events{check="language"} + scalar(sum(langid:cusum:events{check="language"}))
      # "other" is left out: the model has no right route for it.
      - record: langid:cusum:events
        labels: {check: wrong}
        expr: sum by (language) (rate(langid_confirmations_total{verdict="wrong", language!="other"}[5m])) * scalar(langid:cusum:step_seconds) >= 0
      - record: langid:cusum:trials
        labels: {check: wrong}
        expr: sum by (language) (rate(langid_confirmations_total{language!="other"}[5m])) * scalar(langid:cusum:step_seconds) >= 0

      # A count joins the baseline after three hours, and only if nothing has looked wrong since.
      # Otherwise a failure would be learnt while its evidence was still adding up.
      - record: langid:cusum:suspect
        expr: max by (check) (max_over_time(langid:cusum:evidence[3h]) > 9)
      - record: langid:cusum:normal_events
        expr: langid:cusum:events offset 3h > 0 unless on (check) langid:cusum:suspect
      - record: langid:cusum:normal_trials
        expr: langid:cusum:trials offset 3h > 0 unless on (check) langid:cusum:suspect
      # A site's first hour is not yet a whole one.
      - record: langid:cusum:normal_calls_1h
        expr: >-
          langid:calls:increase_1h offset 3h and langid:calls:increase_1h offset 4h
          unless on () langid:cusum:suspect{check="calls"}
      # Seven days of minutes would pass promtool's limit of 10,000 samples.
      - record: langid:cusum:baseline_trials
        expr: sum_over_time(langid:cusum:normal_trials[6d])
      - record: langid:cusum:baseline
        expr: >-
          sum_over_time(langid:cusum:normal_events[6d]) / langid:cusum:baseline_trials
          or 0 * langid:cusum:baseline_trials
      # A standard error and half a count, so that a new site's short baseline raises no alarm.
      - record: langid:cusum:margin
        expr: >-
          sqrt(abs(langid:cusum:baseline * (1 - langid:cusum:baseline)) / langid:cusum:baseline_trials)
          + 0.5 / langid:cusum:baseline_trials

      # A new site may not have seen a night yet. So a quiet hour is no busier than a third of the
      # mean, or half of the hour before last.
      - record: langid:cusum:quiet_calls_1h
        expr: >-
          clamp_max(
            clamp_min(3600 * langid:cusum:baseline{check="calls"} / 3, scalar(langid:calls:increase_1h offset 1h or vector(0)) / 2),
            scalar(quantile_over_time(0.05, langid:cusum:normal_calls_1h[6d]) or vector(0)))

      # The rate that each test takes for normal. That of calls has a floor for sites with empty hours.
      - record: langid:cusum:expected
        labels: {change: fall}
        expr: >-
          langid:cusum:baseline{check="language"} - langid:cusum:margin > 0
          or clamp(langid:cusum:quiet_calls_1h / 3600, scalar(clamp_max(langid:cusum:baseline{check="calls"} / 10, 0.5)), 0.5) > 0
      # Without the floor, evidence about a rare language would never fade. Without the ceiling, a
      # language that has been routed wrongly from the start would pass for normal.
      - record: langid:cusum:expected
        labels: {change: rise}
        expr: >-
          clamp(langid:cusum:baseline{check="language"} + langid:cusum:margin, 0.002, 1)
          or clamp(langid:cusum:baseline{check="wrong"} + langid:cusum:margin, 0.002, 0.5)
      # For odds multiplied by R it is events * ln(R) - trials * ln(1 + (R - 1) * expected).
      - record: langid:cusum:log_likelihood_ratio
        expr: >-
          langid:cusum:events * 2.9957 - ignoring (change) group_right () (
            langid:cusum:trials * ignoring (change) group_right () ln(1 + 19 * langid:cusum:expected{change="rise"}))
          or langid:cusum:events * -2.9957 - ignoring (change) group_right () (
            langid:cusum:trials * ignoring (change) group_right () ln(1 - 0.95 * langid:cusum:expected{change="fall"}))
      # One accident can bring a run of calls in one language, so five minutes count as one at most.
      - record: langid:cusum:gain
        expr: >-
          clamp_max(langid:cusum:log_likelihood_ratio{check="language", change="rise"}, 3 * scalar(langid:cusum:step_seconds) / 300)
          or langid:cusum:log_likelihood_ratio
      # Capped, so that an alert ends soon after the repair however long the failure was.
      - record: langid:cusum:evidence
        expr: clamp(langid:cusum:gain + last_over_time(langid:cusum:evidence[15m]) or langid:cusum:gain, 0, 20)

      # Each step of 1 in a threshold makes false alarms about e times rarer.
      - alert: LangidNoCalls
        expr: langid:cusum:evidence{check="calls"} > 14
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidnocalls}
      - alert: LangidLanguageVanished
        expr: langid:cusum:evidence{check="language", change="fall"} > 14
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidlanguagevanished}
      # The evidence dips between one call and the next, and the alert must not flap.
      - alert: LangidLanguageSurged
        expr: max_over_time(langid:cusum:evidence{check="language", change="rise"}[30m]) > 14
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidlanguagesurged}
      # Lower, since wrong routes are few and give fewer chances of a false alarm.
      - alert: LangidWrongRoutes
        expr: langid:cusum:evidence{check="wrong"} > 9
        labels: {severity: page}
        annotations: {runbook: docs/runbook.md#langidwrongroutes}
