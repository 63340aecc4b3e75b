# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'idempotency_alert{severity="page",kind="authorization_rate",subject="A"}', values: 200x20 stale }
      - { series: 'idempotency_alert{severity="ticket",kind="slow_calls",subject="B"}', values: 3x20 stale }
      - { series: 'idempotency_breaker_state{acquirer="A",state="closed"}', values: 0x20 1x20 }
      - { series: 'idempotency_breaker_state{acquirer="B",state="closed"}', values: 0x5 1x35 }
      - { series: idempotency_retry_queue_length, values: 0x25 stale }
    alert_rule_test:
      - { eval_time: 1m, alertname: PaymentsNeedSomeoneNow }
      - eval_time: 20m
        alertname: PaymentsNeedSomeoneNow
        exp_alerts:
          - exp_labels: { severity: page, kind: authorization_rate, subject: A }
            exp_annotations: { summary: "authorization_rate A: see idempotency.alerts" }
      - { eval_time: 22m, alertname: PaymentsNeedSomeoneNow }
      - { eval_time: 14m, alertname: PaymentsNeedAttention }
      - eval_time: 15m
        alertname: PaymentsNeedAttention
        exp_alerts:
          - exp_labels: { severity: ticket, kind: slow_calls, subject: B }
            exp_annotations: { summary: "slow_calls B: see idempotency.alerts" }
      - { eval_time: 5m, alertname: AcquirerBreakerOpen }
      - eval_time: 10m
        alertname: AcquirerBreakerOpen
        exp_alerts:
          - exp_labels: { severity: ticket, acquirer: A, state: closed }
            exp_annotations: { summary: "A is being avoided: see idempotency.breakers" }
      - { eval_time: 22m, alertname: AcquirerBreakerOpen }
      - { eval_time: 25m, alertname: PaymentMetricsMissing }
      - eval_time: 37m
        alertname: PaymentMetricsMissing
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "idem_metrics() is not being scraped, so no other alert can fire" }
