"""A whole substation on loopback: a broker, the real daemon and two simulated monitors."""
