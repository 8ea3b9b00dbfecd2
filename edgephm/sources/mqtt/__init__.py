"""Readings from MQTT topics."""
