import io
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

from preflab.actors import roll_out
from preflab.data import EnvRecipe, Episodes, Query, Segment
from preflab.errors import InputError
from preflab.widgets.media import Media

from .samples import altered, gray_frames, segment, write_video


def clip_of(episodes, *arguments):
    (clip,) = Media(episodes).items(Query.of(segment(episodes, *arguments)))
    return clip


def grays(clip):
    return [np.mean(Image.open(io.BytesIO(frame))) for frame in clip.frames]


def test_stored_frames_include_the_one_after_the_last_step(make_episodes):
    episodes = altered(make_episodes(1), frames=lambda _: gray_frames(31))
    assert grays(clip_of(episodes, 0, 27, 3)) == [108, 112, 116, 120]


def test_a_long_clip_keeps_every_frame(make_episodes):
    episodes = altered(make_episodes(1, length=300), frames=lambda _: gray_frames(301, step=1))
    assert grays(clip_of(episodes, 0, 0, 300)) == [step % 256 for step in range(301)]


@pytest.mark.parametrize(("n_frames", "fps"), [(31, 20), (31, 29.97), (16, 10), (61, 60)])
@pytest.mark.parametrize("start", [0, 7, 25])
def test_a_video_is_cut_in_proportion(make_episodes, tmp_path, n_frames, fps, start):
    video = write_video(tmp_path / "-a: b.mp4", gray_frames(n_frames), fps)
    clip = clip_of(altered(make_episodes(1), video=lambda _: video), 0, start, 5)
    frames_per_step = (n_frames - 1) / 30
    expected = [4 * round(step * frames_per_step) for step in range(start, start + 6)]
    assert grays(clip) == pytest.approx(expected, abs=1.9)
    assert clip.steps_per_second == pytest.approx(fps / frames_per_step)


@pytest.mark.parametrize(("content", "cause"), [(None, "is missing"), (b"not a film", "cannot be decoded")])
def test_a_bad_video_says_why_without_its_name(make_episodes, tmp_path, content, cause):
    video = tmp_path / "expert.mp4"
    if content:
        video.write_bytes(content)
    with pytest.raises(InputError, match=f"^Its video file {cause}.$"):
        clip_of(altered(make_episodes(1), video=lambda _: video), 0)


def test_traces_stand_in_for_frames_and_say_why(make_episodes):
    episodes = make_episodes(1)
    clip = clip_of(episodes, 0, 4, 6)
    assert list(clip.traces) == ["obs 0", "obs 1", "obs 2", "action 0", "action 1"]
    np.testing.assert_array_equal(clip.traces["obs 1"], episodes[0].observations[4:11, 1])
    np.testing.assert_array_equal(clip.traces["action 0"], episodes[0].actions[4:10, 0])
    assert "names no environment" in clip.remark


def test_nested_and_wide_observations_are_named_and_counted(make_episodes):
    observations = {"goal": np.zeros(31), "rays": np.zeros((31, 100))}
    clip = clip_of(altered(make_episodes(1), observations=lambda _: observations), 0)
    assert list(clip.traces)[:2] == ["obs.goal", "obs.rays 0"]
    assert clip.remark.endswith("53 more traces are not drawn.")


def test_observations_that_are_images_are_the_frames(make_episodes):
    original = make_episodes(1)
    episode = replace(original[0], observations=gray_frames(31))
    episodes = Episodes([episode], spaces.Box(0, 255, (48, 64, 3), np.uint8), original.action_space)
    assert grays(clip_of(episodes, 0, 1, 2)) == [4, 8, 12]


def test_an_imported_segment_may_cross_episodes(make_episodes):
    episodes = altered(
        make_episodes(3),
        frames=lambda index: gray_frames(31, first=50 * index, step=1),
        texts=lambda index: [f"{index}.{step}" for step in range(31)],
    )
    query = Query(id="imported", items=(Segment(start=57, length=4),), indexing="qlearning")
    (clip,) = Media(episodes).items(query)
    assert clip.texts == ["1.27", "1.28", "2.0", "2.1", "2.2"]  # row 1.29 is a timeout
    assert grays(clip) == [77, 78, 100, 101, 102]
    assert len(clip.actions) == 4 and "next episode" in clip.remark


def test_a_clip_past_the_limit_is_refused(make_episodes):
    with pytest.raises(InputError, match="1,001 steps"):
        clip_of(make_episodes(1, length=1001), 0, 0, 1001)


def test_a_game_of_motion_keeps_its_pace_though_it_has_words():
    clip = clip_of(roll_out(EnvRecipe("CartPole-v1"), "random", 1), 0, 0, 3)
    assert clip.texts and clip.steps_per_second > 20
