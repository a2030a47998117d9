import asyncio
import threading
from contextlib import closing

import pytest

from penchant.api.admission import Lane
from penchant.errors import Overloaded
from penchant.serving import batcher


def test_a_lane_lets_a_few_in_keeps_some_waiting_and_refuses_the_rest():
    inside = []

    async def main():
        lane, door = Lane(4), asyncio.Event()

        async def visit():
            async with lane.turn():
                inside.append(1)
                await door.wait()

        visits = asyncio.gather(*(visit() for _ in range(300)), return_exceptions=True)
        await asyncio.sleep(0.05)
        assert len(inside) == 4
        door.set()
        return await visits

    assert [type(outcome) for outcome in asyncio.run(main())] == [type(None)] * 260 + [Overloaded] * 40


def test_a_queue_that_does_not_move_refuses_and_then_recovers(monkeypatch):
    monkeypatch.setattr(batcher, "_STALLED_SECONDS", 0.01)

    async def main():
        thaw = threading.Event()
        with closing(batcher.Batcher(lambda batch: thaw.wait(60) and batch, lambda _: 1, 1)) as queue:
            taken = [queue.submit(n) for n in range(3)]
            await asyncio.sleep(0.05)
            with pytest.raises(Overloaded):
                queue.submit(3)
            thaw.set()
            return [*await asyncio.gather(*taken), await queue.submit(4)]

    assert asyncio.run(main()) == [0, 1, 2, 4]
