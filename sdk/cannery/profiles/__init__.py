"""Where a call's instructions went, by function."""
