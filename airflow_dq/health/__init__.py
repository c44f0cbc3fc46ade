"""Watches every dataset from its metadata alone: observe signs, infer a cadence, reason about what is wrong."""
