"""Wiring and supervision."""
