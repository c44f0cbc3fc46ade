"""Makes the tables of results."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "dq_verdicts",
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=True),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("map_index", sa.Integer(), nullable=True),
        sa.Column("try_number", sa.Integer(), nullable=True),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        sa.Column("alarmed", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("dq_verdicts_run", "dq_verdicts", ["dag_id", "run_id", "task_id"])
    op.create_index("dq_verdicts_time", "dq_verdicts", ["dag_id", "ended_at"])
    op.create_table(
        "dq_results",
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("verdict_id", sa.String(length=32), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=True),
        sa.Column("recorded_at", sa.DateTime(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=True),
        sa.Column("dataset", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=False),
        sa.Column("timed", sa.Text(), nullable=True),
        sa.Column("subject_key", sa.String(length=32), nullable=False),
        sa.Column("check_key", sa.String(length=32), nullable=False),
        sa.Column("series_key", sa.String(length=32), nullable=False),
        sa.Column("family_key", sa.String(length=32), nullable=True),
        sa.Column("period", sa.DateTime(), nullable=False),
        sa.Column("grain", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("taken", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("baseline", sa.Text(), nullable=True),
        sa.Column("evaluated", sa.Text(), nullable=True),
        sa.Column("min", sa.Text(), nullable=True),
        sa.Column("max", sa.Text(), nullable=True),
        sa.Column("band_min", sa.Text(), nullable=True),
        sa.Column("band_max", sa.Text(), nullable=True),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("evaluated_unit", sa.Text(), nullable=False),
        sa.Column("rows", sa.BigInteger(), nullable=True),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("sql", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "dq_results_blocks",
        "dq_results",
        ["subject_key", "period"],
        sqlite_where=sa.text("taken = 'block'"),
        postgresql_where=sa.text("taken = 'block'"),
    )
    op.create_index("dq_results_check", "dq_results", ["check_key", "period"])
    op.create_index("dq_results_dataset", "dq_results", ["dataset", "period"])
    op.create_index(
        "dq_results_family",
        "dq_results",
        ["family_key", "period"],
        sqlite_where=sa.text("family_key IS NOT NULL"),
        postgresql_where=sa.text("family_key IS NOT NULL"),
    )
    op.create_index("dq_results_series", "dq_results", ["series_key", "period"])
    op.create_index("dq_results_time", "dq_results", ["recorded_at"])
    op.create_index("dq_results_verdict", "dq_results", ["verdict_id"])
    op.create_table(
        "dq_steps",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("verdict_id", sa.String(length=32), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("dq_steps_verdict", "dq_steps", ["verdict_id"])
    op.create_table(
        "dq_overrides",
        sa.Column("result_id", sa.String(length=32), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("result_id", "kind"),
    )
    op.create_table(
        "dq_texts",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
