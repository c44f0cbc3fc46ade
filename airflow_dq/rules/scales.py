"""The scale on which a series is forecast: the one on which its noise is about the same size at every level."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

Pairs = Sequence[tuple[float, float]]

# The log-likelihood by which the plain scale must win for its band to include 0. A negative value is worth it.
_EVIDENCE = 3.5
# If the level ranges over this many usual changes, it is the other scale that must win, by this much for each change.
_DRIFT, _DRIFT_EVIDENCE = 1.0, 0.1
# If the changes are above this share of the level, a 0 could pass in any period, so the level must range further.
_NOISY, _NOISY_DRIFT = 0.25, 1.3
# With this many changes, both kinds of evidence must be twice as strong.
_SHORT = 15
# With less evidence, the likelier scale is taken. A drift above the first number adds the second for each usual change.
_LIKELY_DRIFT, _LIKELY_EVIDENCE = 0.8, 10
# If the changes are below this share of the level, the logarithm suits a measurement too, and catches smaller drops.
_CALM = 0.15
_FAULTS = 0.03
_RECENT_VALUES = 5


class Scale(NamedTuple):
    to: Callable[[float], float]
    back: Callable[[float], float]
    least: float = -math.inf
    """A band on this scale goes no lower, unless the tolerance around its forecast does."""


_PLAIN = Scale(float, float)
_ROOT = Scale(lambda x: math.sqrt(x) if x > 0 else 0.0, lambda y: y * y if y > 0 else 0.0)


def choose_scale(values: Sequence[float], like_changes: Pairs, *, counts: bool, negatives: int) -> Scale:
    """The scale for these normal values, oldest first.

    `like_changes` pairs a change from one period to the next with the same change a season later. `negatives` counts
    the different values below 0 that failed.

    Counts and most amounts vary by a share of their level, so they get a logarithm, or a square root if many are near
    0. A measurement such as a temperature varies by as much at any level, and may pass through 0.
    """
    ordered = sorted(values)
    if ordered[0] < 0:
        return _PLAIN
    middle = ordered[len(ordered) // 2]
    floor = middle / 100
    far_from_zero = ordered[len(ordered) // 10] > middle / 5 and floor > 0
    if not counts:
        likely, certain = _noise_is_constant(values, like_changes, 1.0 if far_from_zero else 0.5, negatives)
        if certain:
            return _PLAIN
        if likely:
            # It may yet be an amount, for which 0 is a fault.
            return _PLAIN._replace(least=floor if far_from_zero else min(floor, ordered[0]))
    if far_from_zero:
        return Scale(lambda x: math.log(x if x > floor else floor), lambda y: math.exp(min(y, 700)))
    return _ROOT


def _noise_is_constant(values: Sequence[float], like_changes: Pairs, power: float, negatives: int) -> tuple[bool, bool]:
    """Whether changes of one size explain the series better than changes that grow with this power of its level.

    The first answer is whether that is likely, and the second whether it is certain enough to let 0 pass.
    """
    # Changes that repeat are the season, and say nothing about the noise.
    if negatives < 2 and sum(abs(b - a) - 0.4 * (abs(a) + abs(b)) for a, b in like_changes) < 0:
        return False, False
    changes = [(abs(b - a), level) for a, b in pairwise(values) if (level := (a + b) / 2) > 0]
    # The changes that are largest by either measure are left out, as faults that nobody judged. One fault makes two.
    faults = max(2, round(_FAULTS * len(changes))) if len(changes) > 10 else 0
    by_share = sorted((change / level**power, change, level) for change, level in sorted(changes)[: -faults or None])
    kept = by_share[: -faults or None]
    if not kept or not kept[-1][0]:
        return False, False
    shares, sizes, levels = zip(*kept, strict=True)
    count, total, middle = len(kept), sum(sizes), median(levels)
    evidence = count * (math.log(sum(shares)) - math.log(total)) + power * sum(map(math.log, levels))
    evidence += _EVIDENCE * negatives
    # A measurement drifts far beside its changes from one period to the next. An amount scatters around its level.
    drift, noise = sum(abs(level - middle) for level in levels) / total, total / sum(levels)
    caution = 1 if negatives else 1 + _SHORT / count
    if drift > caution * (_DRIFT if negatives or noise < _NOISY else _NOISY_DRIFT):
        return False, evidence > -max(_EVIDENCE, _DRIFT_EVIDENCE * count)
    likely = noise > _CALM and evidence + _LIKELY_EVIDENCE * (drift - _LIKELY_DRIFT) > 0
    # A measurement that has come within one usual change of 0 may cross it next.
    near_zero = likely and 0 < min(values[-_RECENT_VALUES:]) < total / count
    return likely, near_zero or evidence > (0 if negatives else caution * _EVIDENCE)
