"""Makes the tables of catalog."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "dq_catalog",
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("digest", sa.String(length=32), nullable=False),
        sa.Column("stamp", sa.String(length=32), nullable=True),
        sa.Column("aged_from", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("type", "name", "version"),
    )
    op.create_index("dq_catalog_dag", "dq_catalog", ["dag_id"])
