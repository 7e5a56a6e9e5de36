from hypothesis import given
from hypothesis import strategies as st

from preflab.runner.resources import Machine, visible_gpus

needs = st.tuples(st.sampled_from([0.1, 0.5, 1, 2]), st.sampled_from([0, 0.1, 0.5, 1, 2]))


@given(st.integers(1, 12), st.lists(needs | st.none(), max_size=60))
def test_nothing_is_oversubscribed(jobs, events):
    machine, held = Machine(jobs, 4, ["a", "b"]), []
    for need in events:
        if need is None:
            if held:
                machine.give_back(held.pop(0)[0])
        elif share := machine.take(*need):
            held.append((share, *need))
            assert len(share.gpus) >= need[1]
        else:
            assert held  # an idle machine has room for any of these
        assert len(held) <= jobs
        assert sum(cores for _, cores, _ in held) < 4.001
        for gpu in "ab":
            assert sum(min(gpus, 1) for share, _, gpus in held if gpu in share.gpus) < 1.001


def test_shares_of_a_gpu_leave_the_others_whole():
    machine = Machine(8, 8, ["a", "b"])
    assert [machine.take(1, gpus).gpus for gpus in (0.5, 0.25, 1, 0.25)] == [("a",), ("a",), ("b",), ("a",)]
    assert machine.take(1, 0.01) is None


def test_runs_that_name_no_gpus_are_spread():
    machine = Machine(3, 8, ["a", "b"])
    shares = [machine.take_with_spare_gpu(1) for _ in range(3)]
    assert [share.gpus for share in shares] == [("a",), ("b",), ("a",)]
    assert machine.take_with_spare_gpu(1) is None
    machine.give_back(shares[1])
    assert machine.take_with_spare_gpu(1).gpus == ("b",)


def test_only_the_gpus_that_we_were_given_are_used(monkeypatch):
    for given_text, names in [("2, GPU-f0", ["2", "GPU-f0"]), ("", []), ("-1", [])]:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given_text)
        assert visible_gpus() == names
