import pytest
import torch

from preflab import InputError
from preflab.nn.checkpoints import ResumableLoop


def walk(checkpoint, stop_in=None, every=4):
    """A random walk from torch's own generator. Also gives the rounds that it ran."""
    walker = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    walker.weight.zero_()
    loop, rounds = ResumableLoop(checkpoint, walker=walker), []
    for start, stop in loop.rounds([2, 4, 6, 7], "steps", seed=0, every=every):
        walker.weight += torch.randn(stop - start).sum()
        if stop == stop_in:
            raise KeyboardInterrupt
        loop.history.append(walker.weight.item())
        rounds.append(stop)
    return loop.history, rounds


@pytest.mark.parametrize(("stop_in", "left"), [(2, [2, 4, 6, 7]), (6, [6, 7]), (7, [6, 7])])
def test_an_interrupted_loop_repeats_only_what_it_had_not_saved(tmp_path, stop_in, left):
    with pytest.raises(KeyboardInterrupt):
        walk(tmp_path / "walk.pt", stop_in)
    assert walk(tmp_path / "walk.pt") == (walk(None)[0], left)
    assert walk(tmp_path / "walk.pt") == (walk(None)[0], [])


def test_a_checkpoint_of_a_later_release_is_refused(tmp_path):
    torch.save({"version": 99}, tmp_path / "walk.pt")
    with pytest.raises(InputError, match="Upgrade"):
        walk(tmp_path / "walk.pt")
