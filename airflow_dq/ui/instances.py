"""How task instances stand, from their recorded attempts and from Airflow's own state."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from airflow_dq.store import browse
from airflow_dq.store.browse import Instance
from airflow_dq.store.rows import Stored
from airflow_dq.store.store import Store
from airflow_dq.ui.view import View

MOST_BLOCKS = 500
_PHASES = ("pre", "mid", "post")


@dataclass(frozen=True)
class Held:
    instance: Instance
    result_ids: list[str]


@dataclass(frozen=True)
class Outcome:
    """For each phase, the last reading of each check in the last try that had that phase."""

    results: list[Stored]

    @property
    def blocks(self) -> list[Stored]:
        """A later try has lifted an earlier one's block, even if it has not reached that phase yet."""
        last = max(map(_try_number, self.results), default=0)
        return [stored for stored in self._taken("block") if _try_number(stored) == last]

    @property
    def alarms(self) -> list[Stored]:
        return self._taken("alarm")

    @property
    def overridden(self) -> list[Stored]:
        return [stored for stored in self.results if stored.override]

    @property
    def passed(self) -> int:
        return sum(stored.result.status == "passed" for stored in self.results)

    def _taken(self, action: str) -> list[Stored]:
        return [stored for stored in self.results if stored.result.taken == action and not stored.override]


def _try_number(stored: Stored) -> int:
    return stored.task.try_number if stored.task else 0


def outcomes(store: Store, instances: Sequence[Instance]) -> dict[Instance, Outcome]:
    phases: dict[tuple[Instance, str], list[Stored]] = defaultdict(list)
    for stored in browse.of_instances(store, instances):
        phases[Instance.of(stored), stored.phase].append(stored)
    return {
        instance: Outcome([stored for phase in _PHASES for stored in _last(phases[instance, phase])])
        for instance in instances
    }


def _last(oldest_first: list[Stored]) -> list[Stored]:
    last = max(map(_try_number, oldest_first), default=0)
    return list({stored.result.check_key: stored for stored in oldest_first if _try_number(stored) == last}.values())


def first_blocks(store: Store, held: Sequence[Held]) -> dict[str, Stored]:
    """One result to show for each blocked task, by its id."""
    return browse.by_id(store, [one.result_ids[0] for one in held])


def blocked_now(view: View, dag_id: str = "") -> list[Held]:
    """Newest first. A task that someone has since cleared, marked successful or deleted is no longer blocked."""
    dags = [dag_id] if dag_id else view.access.dags
    candidates = browse.held(view.store, dags, limit=MOST_BLOCKS)
    states = view.host.task_states(list(candidates))
    return [Held(instance, ids) for instance, ids in candidates.items() if states.get(instance) == "failed"]
