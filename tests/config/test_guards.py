from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_dq import Check, DefinitionError, Suite
from airflow_dq.config.guards import find_guards, read_guards

SUITE = "version: 1\ndataset: {name: flights, query: SELECT 1}\nchecks: [{metric: row_count, min: 1}]\n"
FILE = """\
version: 1
guards:
  - dag: flights_*
    task: load
    pre: [flights.yaml]
    mid: [{metric: run_duration, max: 1800, action: block}]
    post: flights.yaml
  - dag: [sales, "stock_?"]
    task:
      - "*.copy"
      - merge
    action: alarm
    post:
      - dataset: {name: sales, query: SELECT 1}
        checks: [{metric: row_count, min: 1, action: block}]
  - dag: old
    task: "*"
    enabled: false
    post: [flights.yaml]
"""
NAMED = [
    (("flights_*",), ("load",), True, False),
    (("sales", "stock_?"), ("*.copy", "merge"), True, True),
    (("old",), ("*",), False, False),
]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "flights.yaml").write_text(SUITE)

    def read(text):
        (tmp_path / "guards.yaml").write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return read_guards(tmp_path / "guards.yaml")

    return read


def named(entries):
    return [(entry.dags, entry.tasks, entry.enabled, entry.lenient) for entry in entries if entry.dags]


def fault(entry):
    with pytest.raises(DefinitionError) as caught:
        entry.load()
    return str(caught.value)


def test_entries_give_their_suites_and_timing_checks(read):
    entries = read(FILE)
    assert named(entries) == NAMED
    assert entries[1].where.endswith("guards.yaml:8")
    first, second = entries[0].load(), entries[1].load()
    assert [type(item) for item in (*first.pre, *first.mid, *first.post)] == [Suite, Check, Suite]
    assert second.post[0].dataset.name == "sales"
    assert (first.can_block, second.can_block, entries[2].load().can_block) == (True, False, False)


def test_globs_match_whole_names_in_their_own_case(read):
    entry = read(FILE)[0]
    assert entry.matches("flights_eu", "load")
    others = [("my_flights_eu", "load"), ("flights_eu", "load_2"), ("Flights_eu", "load"), ("flights_eu", "g.load")]
    assert not any(entry.matches(*names) for names in others)


@pytest.mark.parametrize("word", ["false", "no", "off", '"false"', "False"])
def test_ways_to_switch_an_entry_off(read, word):
    assert not read(FILE.replace("false", word))[2].enabled


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("pre: [flights.yaml]", "pre: [fights.yaml]", ["guards.yaml:5", "fights.yaml"]),
        ("pre:", "pree:", ["guards.yaml:5", "Did you mean 'pre'"]),
        ("run_duration", "run_duraton", ["guards.yaml:6", "Did you mean 'run_duration'"]),
        ("run_duration", "row_count", ["guards.yaml:6", "goes in a suite"]),
        ("dag: flights_*", "dag_id: flights_*", ["guards.yaml:3", "dag_id"]),
        ("dag: flights_*", "dag: flights_*,", ["guards.yaml:3", "A list is like"]),
        ("dag: flights_*", "dags: flights_*", ["guards.yaml:3", "Did you mean 'dag'"]),
        ("task: load", "task: load\n    enabled: flase", ["guards.yaml:5", "enabled"]),
    ],
)
def test_a_broken_entry_still_names_its_tasks_and_spoils_no_other(read, old, new, words):
    entries = read(FILE.replace(old, new))
    assert named(entries) == NAMED
    assert all(word in fault(entries[0]) for word in words), fault(entries[0])
    assert entries[1].load().post


@pytest.mark.parametrize(
    "text",
    [
        FILE.replace("[flights.yaml]", "[flights.yaml", 1),
        FILE.replace('task: "*"', "task: *"),
        FILE.replace("    pre:", "\tpre:"),
        FILE.replace("    pre:", "    post: []\n    pre:"),
        FILE.replace("guards:", "gaurds:"),
        FILE.replace("guards:", "guards"),
        FILE.replace("version: 1", "version: 2"),
        FILE.replace("version: 1\nguards:\n", ""),
        FILE + "<<<<<<< HEAD\n# - dag: commented_out\n",
        (FILE + "}").replace("\n", "\r\n"),
    ],
)
def test_a_broken_file_still_names_its_tasks(read, text):
    entries = read(text)
    assert named(entries) == NAMED
    assert all("guards.yaml" in fault(entry) for entry in entries)


def test_a_broken_file_in_flow_style_or_another_encoding(read):
    assert named(read("guards:\n- {dag: a, task: b, post: [x}\n- {task: d, dag: 'c*'}")) == [
        (("a",), ("b",), True, False),
        (("c*",), ("d",), True, False),
    ]
    assert named(read((FILE + "}").encode("utf-16"))) == NAMED


def test_the_action_of_a_check_is_not_taken_for_its_entrys(read):
    text = """
        guards:
          - dag: a
            mid:
              - metric: run_duration
                action: alarm
            post: [
    """
    assert named(read(text)) == [(("a",), ("*",), True, False)]


@pytest.mark.parametrize(
    ("entry", "words"),
    [("{dag: a, task: b}", "checks nothing"), ("{dag: a, post: flights.yaml}", "'task' is missing"), ("5", "yaml:1")],
)
def test_an_incomplete_entry_is_a_fault(read, entry, words):
    assert words in fault(read(f"guards: [{entry}]")[0])


def test_only_guards_files_are_found(read, tmp_path):
    read(FILE)
    for name, text in {
        "team/more.yml": "guards: [{dag: team, task: t, post: ../flights.yaml}]",
        "..2024_01_01/guards.yaml": FILE,
        ".guards.yaml": FILE,
        "guards.yaml.bak": FILE,
        "empty.yaml": "guards:\n# - dag: a\n",
        "suite.yaml": SUITE.replace("query:", "partition: {dag: a}, query:"),
        "broken_suite.yaml": SUITE.replace("query:", "partition: {dag: a, query:"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "team" / "loop").symlink_to(tmp_path)
    entries = find_guards(tmp_path)
    assert [entry.dags[0] for entry in entries] == ["flights_*", "sales", "old", "team"]
    assert entries[-1].load().post[0].dataset.name == "flights"


def test_what_cannot_be_opened_is_a_fault(tmp_path):
    (tmp_path / "guards.yaml").symlink_to(tmp_path / "gone")
    assert "guards.yaml: cannot be read" in fault(*find_guards(tmp_path))
    assert "absent: cannot be read" in fault(*find_guards(tmp_path / "absent"))


def test_an_edit_to_a_suite_is_seen(read, tmp_path):
    entry = read(FILE)[0]
    assert entry.load().post[0].checks[0].min == 1
    (tmp_path / "flights.yaml").write_text(SUITE.replace("min: 1", "min: 10"))
    assert entry.load().post[0].checks[0].min == 10


@given(st.integers(FILE.index("pre:"), len(FILE)), st.text("{}[]:-,*&!|>'\"#\t\n a", max_size=4), st.integers(0, 6))
def test_no_slip_further_down_loses_the_first_entry(tmp_path_factory, at, typed, deleted):
    path = tmp_path_factory.mktemp("slip") / "guards.yaml"
    (path.parent / "flights.yaml").write_text(SUITE)
    path.write_text(FILE[:at] + typed + FILE[at + deleted :])
    entries = read_guards(path)
    assert any(entry.matches("flights_eu", "load") and entry.enabled for entry in entries)
    assert not any(entry.matches("payroll") for entry in entries[:1])
    for entry in entries:
        try:
            entry.load()
        except DefinitionError as error:
            assert "guards.yaml" in str(error)
