"""Frozen value objects: what users define, and what a run gives back."""
