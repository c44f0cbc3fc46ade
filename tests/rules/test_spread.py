import random
from statistics import fmean

import pytest

from airflow_dq.rules.spread import Spread


def deviation(sizes, cautious=False):
    spread = Spread(cautious=cautious)
    for size in sizes:
        spread.add(size)
    return spread.deviation


def normal(seed, count):
    rng = random.Random(seed)
    return [abs(rng.gauss(0, 10)) for _ in range(count)]


def test_it_is_the_standard_deviation_of_normal_errors():
    assert fmean(deviation(normal(seed, 60)) for seed in range(100)) == pytest.approx(10, rel=0.06)


def test_a_tenth_of_the_errors_may_be_faults():
    assert deviation(normal(1, 54) + [1e9] * 6) < 1.4 * deviation(normal(1, 54))


def test_old_errors_are_forgotten():
    assert deviation([1000.0] * 60 + normal(1, 60)) == deviation(normal(1, 60))


def test_caution_matters_only_while_there_are_few_errors():
    few, many = (deviation(normal(1, count), cautious=True) / deviation(normal(1, count)) for count in (14, 60))
    assert few > 1.15 and 1 < many < 1.02
