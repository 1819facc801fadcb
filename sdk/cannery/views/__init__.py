"""Traces and bills, drawn for terminals, notebooks and other tools."""
