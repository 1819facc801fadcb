"""Which lines of canisters' source have run."""
