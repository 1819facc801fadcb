"""Holds named flows to the instructions and cycles that a committed file records for them."""
