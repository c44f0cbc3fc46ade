"""A program that was written against a release keeps working."""

import pytest

from tests.support import surface


@pytest.fixture(scope="module")
def facts():
    return surface.current()


def test_nothing_that_was_released_is_broken(facts):
    assert not surface.breaks(surface.recorded(), facts)


def test_all_that_is_public_is_on_record(facts):
    assert not facts - surface.recorded(), "If this is meant to be public, run: python -m tests.support.surface"


def test_a_removal_and_a_new_demand_are_breaks_and_an_addition_is_none():
    before = {"f: takes a", "f: needs a"}
    assert not surface.breaks(before, {"f: takes a", "f: takes b", "g: takes c", "g: needs c"})
    assert surface.breaks(before, {"f: takes b", "f: needs b"}) == {"gone: f: takes a", "new: f: needs b"}
