# Alerting rules for gateways scraped under the job name "edgephm". Test changes with:
#   promtool test rules edgephm.rules.test.yml
#
# edgephm has already confirmed each alarm, so those rules have no `for`. They look back over a missed scrape or a
# restart, which would otherwise resolve the alert and announce it again.
groups:
  - name: edgephm-transformers
    rules:
      - alert: TransformerAlarmCritical
        expr: >
          last_over_time(edgephm_alarm_severity[1d]) == 3
          unless on (instance, transformer, alarm)
          last_over_time(edgephm_alarm_suppressed[1d]) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.transformer }} at {{ $labels.instance }}: {{ $labels.alarm }} alarm. Act now."
      - alert: TransformerAlarmWarning
        expr: >
          last_over_time(edgephm_alarm_severity[1d]) == 2
          unless on (instance, transformer, alarm)
          last_over_time(edgephm_alarm_suppressed[1d]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.transformer }} at {{ $labels.instance }}: {{ $labels.alarm }} alarm. Act within days."

  - name: edgephm-gateways
    rules:
      - alert: EdgephmBlind
        expr: up{job="edgephm"} == 0 or edgephm_healthy == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is unreachable or stalled, so a fault there would go unreported."
      - alert: EdgephmNotScraped
        expr: absent(up{job="edgephm"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No gateway is being scraped under the job name edgephm.
      - alert: EdgephmBrokerDown
        expr: edgephm_broker_connected == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach its {{ $labels.broker }} broker."
      - alert: EdgephmNotDelivering
        expr: edgephm_delivering == 0 unless on (instance) edgephm_broker_connected{broker="mqtt"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The broker of {{ $labels.instance }} is not taking its messages; see edgephm status."
      - alert: EdgephmRestarting
        expr: resets(edgephm_uptime_seconds[1h]) >= 4
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps restarting; see journalctl -u edgephm."
