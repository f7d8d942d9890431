import asyncio
import threading

from connectors.lib import loop
from connectors.lib.grouping import Grouper


def test_what_the_work_leaves_unanswered_is_first_in_the_next_group():
    groups = []

    def double_two(numbers):
        groups.append(numbers)
        return [2 * number for number in numbers[:2]]

    async def ask():
        return await asyncio.gather(*map(Grouper(double_two), range(5)))

    assert asyncio.run(ask()) == [0, 2, 4, 6, 8]
    assert groups == [[0, 1, 2, 3, 4], [2, 3, 4], [4]]


def test_what_arrives_while_a_group_waits_for_its_thread_goes_along():
    groups, release = [], threading.Event()

    def note(numbers):
        groups.append(numbers)
        return numbers

    async def ask():
        grouper = Grouper(note, bulky=True)
        in_the_way = asyncio.create_task(loop.in_thread(release.wait, bulky=True))
        first = grouper(1)
        await asyncio.sleep(0)  # Its group is now behind the other work.
        second = grouper(2)
        release.set()
        return await asyncio.gather(in_the_way, first, second)

    assert asyncio.run(ask()) == [True, 1, 2]
    assert groups == [[1, 2]]
