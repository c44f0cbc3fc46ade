"""YAML, its JSON Schema, and errors with file and line."""
