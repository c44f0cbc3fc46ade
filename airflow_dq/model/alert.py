"""Who is told of a failure, and in which words."""

from dataclasses import KW_ONLY
from typing import Annotated

from airflow_dq.model.dataset import Template
from airflow_dq.model.definition import OneOrMore, Text, definition


@definition
class Alert:
    """What a check leaves out comes from its suite, then from its guard."""

    _: KW_ONLY
    conn_id: Text | None = None
    to: Annotated[tuple[Text, ...], OneOrMore] = ()
    tags: Annotated[tuple[Text, ...], OneOrMore] = ()
    template: Template | None = None
