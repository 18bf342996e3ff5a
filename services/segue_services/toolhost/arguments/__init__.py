"""Checks tools' schemas and their calls' arguments: `check` does it, and `checker` chooses where."""
