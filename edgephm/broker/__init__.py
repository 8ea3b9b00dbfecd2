"""Talking to an MQTT broker, as input, output, `watch` and `probe` all do."""
