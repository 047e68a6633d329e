"""Counts the silences of open decisions, where the default is not 0.

A reward often closes its decision while the silences beside it wait. Alone, such rewards would say that the
default never happens. A default of 0 needs none of this: its showings count at once, by their `maturity`.
"""

import numpy as np

from combandit.service.learning.arrays import Floats, Mask
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.cells import Cells
from combandit.service.learning.model.maturity import likeliest

LONGEST_DELAY = 16
"""Mean delays are tried up to so many times the session's age."""


def with_silences(cells: Cells, default: float, ages: Floats) -> Cells:
    """Each waiting showing has the default, and counts as far as the rewards beside it have arrived."""
    period, status = cells.keys[lessons.PERIOD], cells.keys[lessons.STATUS]
    count, total = cells.sums[lessons.PLAIN_COUNT], cells.sums[lessons.PLAIN_TOTAL]
    waiting = status == lessons.WAITING
    if not waiting.any():
        return cells
    is_live = (status <= lessons.WAITING) & (status != lessons.HISTORY)
    is_news = is_live & ~waiting & ~np.isclose(total, default * count, rtol=1e-9, atol=0)
    shown, news, silent = (
        np.bincount(period, count * each, len(ages)).astype(float) for each in (is_live, is_news, waiting)
    )
    sums = cells.sums.copy()
    sums[:, waiting] *= _weights(shown, news, silent > 0, ages)[period[waiting]]
    for row, value in ((lessons.TOTAL, default), (lessons.SQUARES, default**2)):
        sums[row, waiting] = value * sums[lessons.COUNT, waiting]
    return cells._replace(sums=sums)


def _weights(shown: Floats, news: Floats, is_open: Mask, ages: Floats) -> Floats:
    """For each period. `news` counts its rewards other than the default."""
    # After the latest news, nothing says that any reward has had time to arrive.
    shown = shown * (news[::-1].cumsum()[::-1] > 0)
    if not shown.any():
        return shown
    arrived = _arrived(shown, news, is_open, ages.clip(0.5))
    chance = news.sum() / (max(shown @ arrived, news.sum()) + 1)
    # Rewards may come in one nightly file, so no more is believed than a period or a later one has shown.
    proven = np.maximum.accumulate((news / (chance * shown + 1e-100))[::-1])[::-1]
    arrived = np.minimum(arrived, proven)
    # So many silences are kept that they stand to the news as they will once all has arrived.
    weights: Floats = arrived * (1 - chance) / (1 - chance * arrived)
    return weights


def _arrived(shown: Floats, news: Floats, is_open: Mask, ages: Floats) -> Floats:
    """The share of each period's news that has come, under the exponential delay that fits best."""
    delays = 2 ** np.arange(np.log2(ages.min()), np.log2(LONGEST_DELAY * ages.max()))
    tried = np.where(is_open, -np.expm1(-ages / delays[:, None]), 1)
    return likeliest(tried, shown, news)
