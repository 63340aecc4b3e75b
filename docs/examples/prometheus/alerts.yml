# Rules for the output of idem_metrics(). The database decides what is wrong; these route it by severity.
groups:
  - name: idempotency
    rules:
      - alert: PaymentsNeedSomeoneNow
        expr: idempotency_alert{severity="page"} > 0
        for: 2m
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.subject }}: see idempotency.alerts"
      - alert: PaymentsNeedAttention
        expr: idempotency_alert{severity="ticket"} > 0
        for: 15m
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.subject }}: see idempotency.alerts"
      # Half open counts too, or each failed probe would start the wait again.
      - alert: AcquirerBreakerOpen
        expr: idempotency_breaker_state{state="closed"} == 0
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.acquirer }} is being avoided: see idempotency.breakers"
      - alert: PaymentMetricsMissing
        expr: absent(idempotency_retry_queue_length)
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: idem_metrics() is not being scraped, so no other alert can fire
