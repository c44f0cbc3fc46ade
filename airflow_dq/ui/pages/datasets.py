"""A dataset's checks over time, and one check's history."""

from datetime import datetime
from functools import partial

from fastapi import HTTPException, Response

from airflow_dq.store import browse
from airflow_dq.ui import figures, formats
from airflow_dq.ui.feature import Feature, Target
from airflow_dq.ui.paging import PagingDep
from airflow_dq.ui.view import ViewDep

feature = Feature()

HEAT_MAP_PERIODS = 42
CHART_PERIODS = 180


@feature.pages.get("/dataset")
def dataset(
    view: ViewDep, paging: PagingDep, name: str, namespace: str = "", q: str = "", until: datetime | None = None
) -> Response:
    store, dags = view.store, view.access.dags
    states = browse.datasets(store, dags, namespace=namespace, name=name)
    cards = view.sections("dataset", Target(namespace=namespace, dataset=name))
    if not states and not cards:
        raise HTTPException(404, "There is no such dataset, or none of its results is in a DAG that you may read.")
    checks = paging.of(partial(browse.checks, store, dags, namespace=namespace, dataset=name, search=q))
    results = [check.stored.result for check in checks.items]
    return view.render(
        "results/dataset.html",
        namespace=namespace,
        name=name,
        state=states[0] if states else None,
        checks=checks,
        heat=browse.heat_map(store, dags, results, HEAT_MAP_PERIODS, until and formats.utc(until)),
        cards=cards,
    )


@feature.pages.get("/check")
def check(view: ViewDep, paging: PagingDep, key: str, until: datetime | None = None, failing: bool = False) -> Response:
    store, dags = view.store, view.access.dags
    history = browse.history(store, dags, check_key=key, until=until and formats.utc(until), periods=CHART_PERIODS + 1)
    if not history:
        raise HTTPException(404, "There is no such check, or none of its results is in a DAG that you may read.")
    shown = history[-CHART_PERIODS:]
    result = shown[-1].result
    namespace, name = result.subject.namespace or "", result.subject.dataset or ""
    segments = browse.checks(store, dags, namespace=namespace, dataset=name, name=result.name, limit=200) if name else []
    return view.render(
        "results/check.html",
        newest=shown[-1],
        earlier=history[0].result.period.start if len(history) > len(shown) else None,
        since=browse.failing_since(store, dags, result),
        segments=segments if len(segments) > 1 else [],
        measured=figures.measurements(view, shown),
        evaluated=figures.evaluations(view, shown),
        results=paging.of(partial(browse.results, store, dags, check_key=key, failing=failing)),
        cards=view.sections("check", Target(namespace=namespace, dataset=name, check_key=key)),
    )
