"""Transformer fault alarms from dissolved-gas monitors."""

__version__ = "0.2.0"
