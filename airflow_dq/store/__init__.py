"""Results, history, alerts and configuration, in SQLite or PostgreSQL."""
