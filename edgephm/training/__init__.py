"""Fits and compares models. The daemon never imports this."""
