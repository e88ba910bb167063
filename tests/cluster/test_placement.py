import random
from collections import Counter

from bigembed.runtime.placement import place


def test_a_task_goes_to_the_worker_that_wrote_most_of_its_input():
    waiting = {0: {"a": 1, "c": 5}, 1: {}, 2: {"a": 3, "c": 2}}
    assert place(waiting, dict.fromkeys("abc", 0), dict.fromkeys("abc", 1)) == {0: "c", 1: "b", 2: "a"}


def test_an_idle_worker_comes_before_the_one_that_holds_the_input():
    assert place({0: {"a": 9}}, {"a": 1, "b": 0}, {"a": 2, "b": 2}) == {0: "b"}


def test_slots_are_filled_evenly_and_never_overfilled():
    rng = random.Random(0)
    for _ in range(300):
        slots = {worker: rng.randint(1, 4) for worker in range(rng.randint(1, 5))}
        loads = {worker: rng.randint(0, count) for worker, count in slots.items()}
        waiting = {number: {rng.randrange(7): rng.randrange(9)} for number in range(rng.randrange(12))}
        given = Counter(place(waiting, loads, slots).values())
        after = {worker: loads[worker] + given[worker] for worker in slots}
        assert given.total() == min(len(waiting), sum(slots.values()) - sum(loads.values()))
        assert all(after[worker] <= slots[worker] for worker in slots)
        free = [after[worker] for worker in slots if after[worker] < slots[worker]]
        assert all(after[worker] <= load + 1 for worker in given for load in free)
