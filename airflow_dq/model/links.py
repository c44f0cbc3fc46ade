"""Addresses of the quality pages inside Airflow's UI, for alerts and for the pages themselves."""

from urllib.parse import quote, urlencode, urlsplit

PREFIX = "/dq"
# Airflow's `url_route` of each view, by its destination.
ROUTES = {
    "nav": "quality",
    "dag": "dag-quality",
    "dag_run": "run-quality",
    "task": "task-quality",
    "task_instance": "task-instance-quality",
}


def airflow_link(base_url: str, *segments: str | int) -> str:
    return "/".join([base_url.rstrip("/"), *(quote(str(segment), safe="") for segment in segments)])


def task_link(base_url: str, dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
    """The Quality tab of a task instance."""
    mapped = ("mapped", map_index) if map_index >= 0 else ()
    return airflow_link(
        base_url, "dags", dag_id, "runs", run_id, "tasks", task_id, *mapped, "plugin", ROUTES["task_instance"]
    )


def page_path(base_url: str, path: str, /, **query: object) -> str:
    """A page on its own, from the server's root. Empty parameters are left out."""
    encoded = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"{urlsplit(base_url).path.rstrip('/')}{PREFIX}{path}{'?' if encoded else ''}{encoded}"


def page_link(base_url: str, path: str, /, **query: object) -> str:
    """A page within Airflow's navigation. The frame shows the path that follows the view's route."""
    return airflow_link(base_url, "plugin", ROUTES["nav"]) + page_path(base_url, path, **query)
