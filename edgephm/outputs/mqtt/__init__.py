"""Getting alarms and readings to a broker, whatever it does with them."""
