"""The hub's side of the broker: it hears gateways, reads their journals, and sends commands and its own alarms."""
