"""Searches over many seeds, as jobs: each part is a host procedure in a process of its own."""
