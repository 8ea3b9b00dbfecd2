"""Commissioning: reads a monitor once, and when that goes wrong, tries the usual mistakes to see which one it is."""
