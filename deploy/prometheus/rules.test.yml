# promtool test rules rules.test.yml
# Each alert is quiet while all is well, and fires after the change.
# tests/system/deploy/test_alerts.py tries the CUSUM alerts on a simulated centre too.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [langid-records, langid-alerts, langid-cusum]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="langid"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: LangidDown, eval_time: 9m, exp_alerts: []}
      - alertname: LangidDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: langid, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langiddown}
  - interval: 1m
    input_series:
      - series: 'up{job="langid"}'
        values: 1x20
      - series: 'langid_serving'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: LangidDown, eval_time: 9m, exp_alerts: []}
      - alertname: LangidDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {runbook: docs/runbook.md#langiddown}
  - interval: 1m
    input_series:
      - series: 'langid_vote_latency_seconds_bucket{le="0.4"}'
        values: 0+100x10 1050+50x20
      - series: 'langid_vote_latency_seconds_bucket{le="1"}'
        values: 0+100x31
      - series: 'langid_vote_latency_seconds_bucket{le="+Inf"}'
        values: 0+100x31
    alert_rule_test:
      - {alertname: LangidSlowVotes, eval_time: 9m, exp_alerts: []}
      - alertname: LangidSlowVotes
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidslowvotes}
  - interval: 1m
    input_series:
      - series: 'grpc_server_handled_total{grpc_service="langid.v1.LanguageIdentifier", grpc_code="OK"}'
        values: 0+100x20
      - series: 'grpc_server_handled_total{grpc_service="langid.v1.LanguageIdentifier", grpc_code="Internal"}'
        values: 0x10 10+10x10
    alert_rule_test:
      - {alertname: LangidErrors, eval_time: 9m, exp_alerts: []}
      - alertname: LangidErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {runbook: docs/runbook.md#langiderrors}
  - interval: 1m
    input_series:
      - series: 'langid_vote_failures_total'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: LangidErrors, eval_time: 9m, exp_alerts: []}
      - alertname: LangidErrors
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {runbook: docs/runbook.md#langiderrors}
  - interval: 1m
    input_series:
      - series: 'langid_refusals_total{reason="speaking"}'
        values: 0x10 1+1x10
    alert_rule_test:
      - {alertname: LangidRefusingCalls, eval_time: 9m, exp_alerts: []}
      - alertname: LangidRefusingCalls
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidrefusingcalls}
  - interval: 1m
    input_series:
      - series: 'langid_calls_total{outcome="identified", language="en"}'
        values: 0+9x180
      - series: 'langid_calls_total{outcome="undecided"}'
        values: 0+1x90 100+9x90
    alert_rule_test:
      - {alertname: LangidManyUndecided, eval_time: 89m, exp_alerts: []}
      - alertname: LangidManyUndecided
        eval_time: 170m
        exp_alerts:
          - exp_labels: {outcome: undecided, severity: ticket}
            exp_annotations: {runbook: docs/runbook.md#langidmanyundecided}
  - interval: 1m
    input_series:
      - series: 'langid_calls_total{outcome="identified", language="en"}'
        values: 0+9x180
      - series: 'langid_calls_total{outcome="no_speech"}'
        values: 0+1x90 100+20x90
    alert_rule_test:
      - {alertname: LangidManyWithoutSpeech, eval_time: 89m, exp_alerts: []}
      - alertname: LangidManyWithoutSpeech
        eval_time: 170m
        exp_alerts:
          - exp_labels: {outcome: no_speech, severity: ticket}
            exp_annotations: {runbook: docs/runbook.md#langidmanywithoutspeech}
  # A site that has never run a bridge is not paged for it.
  - interval: 1m
    input_series:
      - series: 'up{job="langid-bridge"}'
        values: 0x10 1x10 0x10
    alert_rule_test:
      - {alertname: LangidBridgeDown, eval_time: 9m, exp_alerts: []}
      - {alertname: LangidBridgeDown, eval_time: 20m, exp_alerts: []}
      - alertname: LangidBridgeDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgedown}
  # The last pod is gone.
  - interval: 1m
    input_series:
      - series: 'up{job="langid-bridge"}'
        values: 1x10 stale
    alert_rule_test:
      - {alertname: LangidBridgeDown, eval_time: 9m, exp_alerts: []}
      - alertname: LangidBridgeDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgedown}
  # A pod that has never started.
  - interval: 1m
    input_series:
      - series: 'up{job="langid-bridge", pod="a"}'
        values: 0x10
    alert_rule_test:
      - alertname: LangidBridgeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {pod: a, job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgedown}
  # One loss fires, and a gap in the scrapes does not bring it back.
  - interval: 1m
    input_series:
      - series: 'langid_bridge_webhook_posts_total{job="langid-bridge", ending="lost"}'
        values: 0x20 1x20 _x30 1x10
    alert_rule_test:
      - {alertname: LangidBridgeLosingPosts, eval_time: 20m, exp_alerts: []}
      - alertname: LangidBridgeLosingPosts
        eval_time: 21m
        exp_alerts:
          - exp_labels: {ending: lost, job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgelosingposts}
      - {alertname: LangidBridgeLosingPosts, eval_time: 40m, exp_alerts: []}
      - {alertname: LangidBridgeLosingPosts, eval_time: 75m, exp_alerts: []}
  # The first loss comes before the first scrape.
  - interval: 1m
    input_series:
      - series: 'langid_bridge_webhook_posts_total{job="langid-bridge", ending="lost"}'
        values: _x5 1x10
    alert_rule_test:
      - {alertname: LangidBridgeLosingPosts, eval_time: 4m, exp_alerts: []}
      - alertname: LangidBridgeLosingPosts
        eval_time: 5m
        exp_alerts:
          - exp_labels: {ending: lost, job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgelosingposts}
  # So does the first loss after a restart, and the count looks unchanged.
  - interval: 1m
    input_series:
      - series: 'langid_bridge_webhook_posts_total{job="langid-bridge", ending="lost"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="langid-bridge"}'
        values: 0x29 1790x10
    alert_rule_test:
      - {alertname: LangidBridgeLosingPosts, eval_time: 29m, exp_alerts: []}
      - alertname: LangidBridgeLosingPosts
        eval_time: 30m
        exp_alerts:
          - exp_labels: {ending: lost, job: langid-bridge, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgelosingposts}
  - interval: 1m
    input_series:
      - series: 'langid_bridge_failures_total{reason="no_server"}'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: LangidBridgeFailingCalls, eval_time: 10m, exp_alerts: []}
      - alertname: LangidBridgeFailingCalls
        eval_time: 11m
        exp_alerts:
          - exp_labels: {reason: no_server, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidbridgefailingcalls}
  # A port scan passes, but a wrong secret lasts.
  - interval: 1m
    input_series:
      - series: 'langid_bridge_failures_total{reason="unauthorised"}'
        values: 0x5 20x44 21+1x40
    alert_rule_test:
      - {alertname: LangidBridgeRejectingSenders, eval_time: 10m, exp_alerts: []}
      - {alertname: LangidBridgeRejectingSenders, eval_time: 45m, exp_alerts: []}
      - alertname: LangidBridgeRejectingSenders
        eval_time: 85m
        exp_alerts:
          - exp_labels: {reason: unauthorised, severity: ticket}
            exp_annotations: {runbook: docs/runbook.md#langidbridgerejectingsenders}
  - interval: 1m
    input_series:
      - series: 'langid_calls_total{outcome="identified", language="en"}'
        values: 0+2x300 600x29 602+2x30
    alert_rule_test:
      - {alertname: LangidNoCalls, eval_time: 300m, exp_alerts: []}
      - alertname: LangidNoCalls
        eval_time: 329m
        exp_alerts:
          - exp_labels: {check: calls, change: fall, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidnocalls}
      - {alertname: LangidNoCalls, eval_time: 340m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'langid_calls_total{outcome="identified", language="en"}'
        values: 0+9x280
      - series: 'langid_calls_total{outcome="identified", language="es"}'
        values: 0+1x240 240x40
      - series: 'langid_calls_total{outcome="identified", language="pt"}'
        values: 0x240 1+1x40
    alert_rule_test:
      - {alertname: LangidLanguageVanished, eval_time: 240m, exp_alerts: []}
      - {alertname: LangidLanguageSurged, eval_time: 240m, exp_alerts: []}
      - alertname: LangidLanguageVanished
        eval_time: 280m
        exp_alerts:
          - exp_labels: {check: language, change: fall, language: es, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidlanguagevanished}
      - alertname: LangidLanguageSurged
        eval_time: 280m
        exp_alerts:
          - exp_labels: {check: language, change: rise, language: pt, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidlanguagesurged}
  # Wrong from the start is never normal, unless the model lacks the language.
  - interval: 1m
    input_series:
      - series: 'langid_confirmations_total{verdict="wrong", language="es"}'
        values: 0+1x210
      - series: 'langid_confirmations_total{verdict="wrong", language="other"}'
        values: 0+1x210
    alert_rule_test:
      - {alertname: LangidWrongRoutes, eval_time: 180m, exp_alerts: []}
      - alertname: LangidWrongRoutes
        eval_time: 210m
        exp_alerts:
          - exp_labels: {check: wrong, change: rise, language: es, severity: page}
            exp_annotations: {runbook: docs/runbook.md#langidwrongroutes}
