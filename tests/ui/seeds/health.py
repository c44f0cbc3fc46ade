from airflow_dq.health import GuardedTasks
from tests.support.health import Lake, partition
from tests.support.ui import DATASET, MARKED


class Unnamespaced(Lake):
    def datasets(self):
        return [("", DATASET)]


def seed(ui):
    own = Unnamespaced(ui.store)
    own.place = GuardedTasks()
    own.add(DATASET)
    own.cycle(-1, "12:00")
    own.land(0, rows=400, name=DATASET)
    own.columns[DATASET] = {MARKED: MARKED}
    wish = own.subscribe(MARKED, DATASET, by="08:00", at_most="1d")
    own.cycle(1, "09:00")

    lake = Lake(ui.store)
    lake.add(f"dw.{MARKED}")
    lake.add("dw.orders")
    lake.tables["dw.countries"] = [partition(-300)]
    lake.errors[f"dw.{MARKED}"] = MARKED
    lake.cycle(-1, "12:00")
    lake.down = MARKED
    lake.cycle(-1, "12:05")
    return {
        "subscription": wish.key,
        "consumer": "finance",
        "/subscriptions/edit": [{}, {"subscription": wish.key}],
    }
