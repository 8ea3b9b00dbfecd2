"""Transformers that have no gateway. The hub is their authority, and judges them with the same code."""
