"""Follows one transformer through time: inputs go in, events come out. No I/O and no clock."""
