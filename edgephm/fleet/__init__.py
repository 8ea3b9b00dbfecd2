"""Following gateways through a broker: `edgephm watch`, and what the hub shares with it."""
