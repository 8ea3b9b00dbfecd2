"""Where readings come from: Modbus monitors, MQTT topics and files."""
