"""Monitors that serve IEC 61850. Only `client` and `node` need the extra."""
