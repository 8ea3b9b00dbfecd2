"""Names the fault in a gas mix. No I/O beyond the model file, and no clock."""
