rule_files:
  - edgephm.rules.yml

tests:
  - name: an alarm escalates, outlasts a gateway that goes silent, and is joined by the silence's own alert
    interval: 1m
    input_series:
      - series: edgephm_alarm_severity{instance="north", transformer="T1", alarm="gassing"}
        values: 0 1 2 3 stale
      - series: up{instance="north", job="edgephm"}
        values: 1 1 1 1 0x60
    alert_rule_test:
      - {eval_time: 1m, alertname: TransformerAlarmWarning}
      - eval_time: 2m
        alertname: TransformerAlarmWarning
        exp_alerts:
          - exp_labels: {severity: warning, instance: north, transformer: T1, alarm: gassing}
            exp_annotations: {summary: "T1 at north: gassing alarm. Act within days."}
      - eval_time: 50m
        alertname: TransformerAlarmCritical
        exp_alerts:
          - exp_labels: {severity: critical, instance: north, transformer: T1, alarm: gassing}
            exp_annotations: {summary: "T1 at north: gassing alarm. Act now."}
      - {eval_time: 6m, alertname: EdgephmBlind}
      - eval_time: 10m
        alertname: EdgephmBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: north, job: edgephm}
            exp_annotations: {summary: "north is unreachable or stalled, so a fault there would go unreported."}

  - name: a shelved alarm is quiet until its shelf ends
    interval: 1m
    input_series:
      - series: edgephm_alarm_severity{instance="north", transformer="T1", alarm="gassing"}
        values: 3x5
      - series: edgephm_alarm_suppressed{instance="north", transformer="T1", alarm="gassing"}
        values: 1 1 1 0 0
    alert_rule_test:
      - {eval_time: 2m, alertname: TransformerAlarmCritical}
      - eval_time: 3m
        alertname: TransformerAlarmCritical
        exp_alerts:
          - exp_labels: {severity: critical, instance: north, transformer: T1, alarm: gassing}
            exp_annotations: {summary: "T1 at north: gassing alarm. Act now."}

  - name: the gateway's own troubles
    interval: 1m
    input_series:
      - series: edgephm_broker_connected{instance="north", broker="mqtt"}
        values: 1 0x20
      - series: edgephm_uptime_seconds{instance="north"}
        values: 60 5 65 5 65 5 65 5 65
    alert_rule_test:
      - {eval_time: 6m, alertname: EdgephmRestarting}
      - eval_time: 8m
        alertname: EdgephmRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: north}
            exp_annotations: {summary: "north keeps restarting; see journalctl -u edgephm."}
      - {eval_time: 9m, alertname: EdgephmBrokerDown}
      - eval_time: 12m
        alertname: EdgephmBrokerDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: north, broker: mqtt}
            exp_annotations: {summary: "north cannot reach its mqtt broker."}
      - eval_time: 6m
        alertname: EdgephmNotScraped
        exp_alerts:
          - exp_labels: {severity: warning, job: edgephm}
            exp_annotations: {summary: No gateway is being scraped under the job name edgephm.}

  - name: a broker that is connected and does not take everything
    interval: 1m
    input_series:
      - {series: 'edgephm_delivering{instance="north"}', values: 1 0x9}
      - {series: 'edgephm_broker_connected{instance="north", broker="mqtt"}', values: 1x10}
      - {series: 'edgephm_delivering{instance="south"}', values: 0x10}
      - {series: 'edgephm_broker_connected{instance="south", broker="mqtt"}', values: 0x10}
    alert_rule_test:
      - eval_time: 7m
        alertname: EdgephmNotDelivering
        exp_alerts:
          - exp_labels: {severity: warning, instance: north}
            exp_annotations: {summary: The broker of north is not taking its messages; see edgephm status.}
