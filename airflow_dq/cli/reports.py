"""A verdict as a file for CI: JUnit XML, or one HTML page that loads nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from airflow_dq.model.errors import DefinitionError
from airflow_dq.model.evidence import Sample
from airflow_dq.model.formatting import printable, show
from airflow_dq.model.result import Result, Verdict

# XML cannot hold these even as references. `printable` has escaped the other characters that it forbids.
_NOT_XML = re.compile("[\ufffe\uffff]")
_COUNTED_AS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def start(path: Path) -> None:
    """Empty the file before any check runs. A bad path then fails early, and a crash leaves no older report."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() in (".yaml", ".yml"):
            raise DefinitionError(f"{path}: a report would overwrite this YAML file. Give the report a name of its own")
        path.write_bytes(b"")
    except OSError as error:
        raise DefinitionError(f"{path}: cannot be written: {error.strerror}") from None


def as_junit(verdict: Verdict) -> str:
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites", _totals(verdict.results), name="airflow-dq")
    for dataset, results in _by_dataset(verdict).items():
        started = verdict.started_at.strftime("%Y-%m-%dT%H:%M:%S")
        suite = ElementTree.SubElement(root, "testsuite", _totals(results), name=_text(dataset), timestamp=started)
        seen = Counter[str]()
        for result in results:
            # Many readers keep only the last test of a name, and two suites may have one dataset and one check.
            seen[name := _text(_name(result))] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            case = ElementTree.SubElement(suite, "testcase", classname=_text(dataset), name=name)
            if tag := _junit_outcome(result):
                outcome = ElementTree.SubElement(case, tag, message=_text(result.message))
                if tag != "skipped":
                    outcome.set("type", result.taken)
                    outcome.text = _text(result.message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def as_html(verdict: Verdict) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=lambda value: _text(str(value)))
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    worst_first = {
        dataset: sorted(
            results, key=lambda each: (each.taken != "block", each.taken != "alarm", each.status == "passed")
        )
        for dataset, results in _by_dataset(verdict).items()
    }
    return template.render(
        verdict=verdict,
        datasets=worst_first,
        counts=Counter(each.status for each in verdict.results),
        name=_name,
        show=show,
        sample=lambda result: result.evidence if isinstance(result.evidence, Sample) else None,
    )


def _junit_outcome(result: Result) -> str | None:
    if result.status in ("passed", "error"):
        return "error" if result.status == "error" else None
    return "failure" if result.status == "failed" or result.taken != "ignore" else "skipped"


def _totals(results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(map(_junit_outcome, results))
    return {"tests": str(len(results))} | {key: str(counts[tag]) for tag, key in _COUNTED_AS.items()}


def _by_dataset(verdict: Verdict) -> dict[str, list[Result]]:
    found: dict[str, list[Result]] = {}
    for result in verdict.results:
        label = "/".join(filter(None, (result.subject.namespace, result.subject.dataset)))
        found.setdefault(label, []).append(result)
    return found


def _name(result: Result) -> str:
    segment = ", ".join(f"{key}={'NULL' if value is None else value}" for key, value in result.subject.segment)
    return f"{result.name} [{segment}]" if segment else result.name


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], printable(text))
