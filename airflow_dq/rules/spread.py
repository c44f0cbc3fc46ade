"""How large a forecast's errors usually are, estimated so that a few faults among them change little."""

from bisect import bisect_left, insort
from collections import deque
from statistics import NormalDist

FEWEST_ERRORS, _MOST_ERRORS = 7, 60
# The sum of three quantiles varies less from sample to sample than any one of them.
_QUANTILES = (0.5, 0.7, 0.85)
_NORMAL_SUM = sum(NormalDist().inv_cdf((1 + share) / 2) for share in _QUANTILES)


def _estimators(caution: int) -> dict[int, tuple[list[int], float]]:
    """For each number of errors, the positions of the quantiles, and what turns their sum into a deviation."""
    # Few errors understate the spread as often as they overstate it, and only the first causes false alarms. As in
    # Student's t, the allowance has terms in the inverse of their number and of its square. The second is capped, so
    # that a rule with a small `min_history` still catches faults.
    return {
        n: ([int(share * (n - 1)) for share in _QUANTILES], (1 + 3 / n + caution / max(n, 10) ** 2) / _NORMAL_SUM)
        for n in range(1, _MOST_ERRORS + 1)
    }


_USUAL, _CAUTIOUS = _estimators(0), _estimators(50)


class Spread:
    """The standard deviation of the most recent errors.

    `noise` is their lower quartile, which stays small even while a forecast is catching up with a step.
    """

    def __init__(self, *, cautious: bool) -> None:
        self._estimators = _CAUTIOUS if cautious else _USUAL
        self.count, self.deviation, self.noise = 0, 0.0, 0.0
        self._recent: deque[float] = deque()
        self._ordered: list[float] = []

    def add(self, size: float) -> None:
        ordered = self._ordered
        self._recent.append(size)
        insort(ordered, size)
        if self.count < _MOST_ERRORS:
            self.count += 1
        else:
            del ordered[bisect_left(ordered, self._recent.popleft())]
        (low, middle, high), factor = self._estimators[self.count]
        self.deviation = (ordered[low] + ordered[middle] + ordered[high]) * factor
        self.noise = ordered[self.count // 4]
