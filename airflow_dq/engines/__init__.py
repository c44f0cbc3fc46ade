"""Engines run sqlglot trees where the data lives. Each loads its driver only when it is used."""
