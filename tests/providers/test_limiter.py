import asyncio
import random
from contextlib import suppress

import pytest

from delphi_core.providers.contract import Transient
from delphi_core.providers.limiter import AdaptiveLimiter


async def send(limiter, failure):
    with suppress(Transient):
        async with limiter.slot():
            await asyncio.sleep(0)
            if failure:
                raise Transient("It failed.", failure)


def limits_after(failures):
    """The limit after each of these requests, sent one at a time under a ceiling of 100."""
    limiter, limits = AdaptiveLimiter(100), []

    async def in_turn():
        for failure in failures:
            await send(limiter, failure)
            limits.append(limiter.limit)

    asyncio.run(in_turn())
    return limits


@pytest.mark.parametrize(("share", "least_mean"), [(0.05, 99), (0.2, 60)])
def test_scattered_429s_leave_most_of_the_concurrency(share, least_mean):
    dice = random.Random(0)
    limits = limits_after(["throttled" if dice.random() < share else None for _ in range(5000)])
    assert sum(limits) / len(limits) > least_mean


def test_each_run_of_429s_halves_the_limit_and_successes_restore_it():
    limits = limits_after(["throttled"] * 10 + [None] * 400)
    assert limits[:11] == [100] * 4 + [50] * 5 + [25, 25.25]
    assert limits[-1] == 100


def test_the_limit_never_falls_below_one_and_other_failures_leave_it():
    assert limits_after(["throttled"] * 100)[-1] == 1
    assert limits_after(["server", "dropped", "timeout"] * 10)[-1] == 100


def test_requests_that_were_out_together_report_one_overload():
    limiter = AdaptiveLimiter(100)

    async def together():
        await asyncio.gather(*(send(limiter, "throttled") for _ in range(100)))

    asyncio.run(together())
    assert limiter.limit == 50
