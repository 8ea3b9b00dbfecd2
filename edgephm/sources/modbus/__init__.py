"""Monitors that are polled over Modbus. Only reads are ever sent."""
