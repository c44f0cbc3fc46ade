"""Describes a dataset's columns, and suggests checks from its past."""
