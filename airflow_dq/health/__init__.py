"""Watches every dataset from its metadata alone: observe signs, infer a cadence, reason about what is wrong."""

from airflow_dq.health.definitions import AuditLog, Files, GuardedTasks, Metastore

__all__ = ["AuditLog", "Files", "GuardedTasks", "Metastore"]
