"""Where results go: MQTT, the web page, metrics and SCADA."""
