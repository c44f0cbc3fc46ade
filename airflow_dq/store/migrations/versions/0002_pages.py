"""Makes the tables of pages."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "dq_standings",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("monitored", sa.Boolean(), nullable=False),
        sa.Column("checks", sa.Integer(), nullable=False),
        sa.Column("alarms", sa.Integer(), nullable=False),
        sa.Column("blocks", sa.Integer(), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("dq_standings_dag", "dq_standings", ["dag_id"])
    op.create_index("dq_standings_dataset", "dq_standings", ["dataset", "namespace"])
    op.create_table(
        "dq_latest",
        sa.Column("standing", sa.String(length=32), nullable=False),
        sa.Column("check_key", sa.String(length=32), nullable=False),
        sa.Column("result_id", sa.String(length=32), nullable=False),
        sa.Column("level", sa.Integer(), nullable=False),
        sa.Column("cohort", sa.String(length=32), nullable=False),
        sa.Column("post", sa.Boolean(), nullable=False),
        sa.Column("period", sa.DateTime(), nullable=False),
        sa.Column("failing_since", sa.DateTime(), nullable=True),
        sa.Column("checked_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("standing", "check_key"),
    )
    op.create_index("dq_latest_level", "dq_latest", ["level", "checked_at"])
    op.create_index("dq_latest_result", "dq_latest", ["result_id"])
    op.create_table(
        "dq_holds",
        sa.Column("result_id", sa.String(length=32), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("try_number", sa.Integer(), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("result_id"),
    )
    op.create_index("dq_holds_task", "dq_holds", ["dag_id", "run_id", "task_id"])
    op.create_table(
        "dq_tallies",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("passed", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day", "dag_id"),
    )
    op.create_index("dq_tallies_dag", "dq_tallies", ["dag_id", "day"])
    op.create_table(
        "dq_managed_checks",
        sa.Column("id", sa.String(length=32), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("name_key", sa.String(length=32), nullable=True),
        sa.Column("entry", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("dq_managed_checks_name", "dq_managed_checks", ["dag_id", "task_id", "name_key"], unique=True)
    op.create_table(
        "dq_managed_changes",
        sa.Column("check_id", sa.String(length=32), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("before", sa.Text(), nullable=True),
        sa.Column("after", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("check_id", "version"),
    )
