"""Checks JSON against users' JSON Schemas, so that no check can hold up the server."""
