"""All that the hub knows of the fleet: the tables, how they are written, and what pages ask of them."""
