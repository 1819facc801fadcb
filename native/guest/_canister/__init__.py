"""The part of the runtime that is written in Python. It runs only inside a canister."""
