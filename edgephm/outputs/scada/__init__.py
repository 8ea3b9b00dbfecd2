"""Read-only servers for the control room. `points` says what there is; each protocol's module only encodes it."""
