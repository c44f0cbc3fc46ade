"""Adds a small header to the monitor's state, so that a cycle need not read the history of an unchanged dataset."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("dq_watches", sa.Column("header", sa.LargeBinary(), nullable=True))
