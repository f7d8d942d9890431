import asyncio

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
