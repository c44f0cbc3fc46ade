"""Metrics and rules are imported only when they are asked for."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

from airflow_dq import metrics, rules


@pytest.mark.parametrize("package", [metrics, rules])
def test_every_built_in_class_is_exported_so_that_its_type_finds_it(package):
    modules = [import_module(each.name) for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    defined = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    registered = {each for each in defined if "type" in vars(each) and hasattr(each, "registry")}
    own = {each for each in registered if each.__module__.startswith(package.__name__)}
    assert own
    assert {each for each in own if getattr(package, each.__name__, None) is not each} == set()
    assert set(package.__all__) <= set(dir(package))


def test_the_name_of_a_built_in_metric_is_refused_before_that_metric_is_loaded():
    program = "from airflow_dq.metrics import DataMetric, register\n@register\nclass Entropy(DataMetric): ..."
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "the metric type 'entropy' is built in: give Entropy another name" in done.stderr
