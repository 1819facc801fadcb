"""Deploying to a network and calling its canisters, in this process or over HTTP."""
