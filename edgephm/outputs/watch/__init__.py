"""`edgephm watch`: follows gateways through a broker, shows their alarms and calls someone."""
