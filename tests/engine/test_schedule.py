import itertools
from collections import Counter

import numpy as np
import pytest

from bigembed.engine.buckets import read_share, write_buckets
from bigembed.engine.plan import Machine, plan_training
from bigembed.engine.recipe import Shape
from bigembed.engine.schedule import Schedule, side_for
from bigembed.errors import OptionError, ResourceError
from bigembed.methods.base import ModelOptions
from bigembed.methods.verse import Verse
from bigembed.runtime.job import PROCESS_BYTES
from bigembed.runtime.task import Context
from bigembed.units import GIB, MIB


@pytest.mark.parametrize("side", [2, 3, 5, 7, 13])
def test_classes_are_disjoint_and_every_two_partitions_meet_once(side):
    classes = Schedule(10**6, side).classes
    assert len(classes) == side + 1
    for states in classes:
        assert sorted(states.ravel()) == list(range(side**2))
    meetings = Counter(
        pair for state in classes.reshape(-1, side).tolist() for pair in itertools.combinations(state, 2)
    )
    assert meetings == Counter(itertools.combinations(range(side**2), 2))


def test_a_count_that_is_no_prime_squared_is_refused():
    with pytest.raises(OptionError, match="Try 9 or 25"):
        side_for(16)


@pytest.mark.parametrize(("nodes", "side"), [(5, 1), (34, 5), (1000, 3), (2**31 - 1, 2), (77_777, 7)])
def test_every_pair_reaches_one_state_that_holds_both_ends(tmp_path, nodes, side):
    schedule, pairs = Schedule(nodes, side), np.random.default_rng(0).integers(0, nodes, (6000, 2)).astype(np.int32)
    buckets, found = write_buckets(schedule, Context(str(tmp_path), MIB, 1), pairs.copy()), Counter()
    for state, partitions in enumerate(schedule.classes.reshape(-1, side)):
        for local in read_share(schedule, (buckets.data, *buckets.starts[state : state + 2]), 1024, 0):
            slots, offsets = np.divmod(local, schedule.span)
            found.update(map(tuple, (partitions[slots] * schedule.span + offsets).tolist()))
    assert found == Counter(map(tuple, pairs.tolist()))


def plan_for(shape, budget, **machine):
    (recipe,) = Verse().recipes(shape, ModelOptions())
    return recipe, plan_training(shape, recipe, Machine(budget - PROCESS_BYTES, **({"threads": 2} | machine)))


def test_plans_keep_to_the_budget_and_to_200_pairs_a_node():
    random = np.random.default_rng(0)
    for _ in range(200):
        nodes, budget = int(10 ** random.uniform(1, 8)), int(2 ** random.uniform(29.5, 38))
        shape = Shape(
            nodes, nodes * int(random.integers(1, 200)), *(random.random(2) < 0.5).tolist(), min(nodes, 10**7)
        )
        recipe, plan = plan_for(shape, budget)
        assert recipe.pairs >= 200 * nodes
        assert max(plan.state_bytes, plan.sampling.block_bytes) < budget - PROCESS_BYTES


def test_a_billion_edges_are_planned_in_4_gib_and_40_gb():
    forecast = plan_for(Shape(25 * 10**6, 2 * 10**9, id_bytes=2 * 10**8), 4 * GIB)[1].forecast
    assert forecast.partitions > 1 and forecast.peak_disk < 40e9


def test_only_a_deterministic_plan_ignores_the_workers():
    def partitions(**machine):
        return plan_for(Shape(10**6, 10**7), 8 * GIB, **machine)[1].forecast.partitions

    assert (partitions(), partitions(workers=5), partitions(workers=5, deterministic=True)) == (1, 25, 1)


def test_too_few_partitions_for_the_budget_are_refused_with_both_numbers():
    with pytest.raises(ResourceError, match=r"--partitions 1 needs 3.0 GiB .* 1.0 GiB"):
        plan_for(Shape(10**7, 10**8), GIB, partitions=1)
