"""Transformer fault alarms from dissolved-gas monitors."""

__version__ = "0.1.0"
