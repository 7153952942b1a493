import awkward as aw
import torch

import unilab as ul


def logged(**fields):
    calls = []

    def note(env, env_ids):
        calls.append((env.common_step_counter, None if env_ids is None else env_ids.tolist()))

    return aw.start(aw.plain_cfg(2, events={"e": ul.EventTermCfg(func=note, **fields)})), calls


def test_each_row_has_a_timer_that_its_reset_restarts():
    env, calls = logged(mode="interval", interval_range_s=(0.06, 0.06))
    aw.rollout(env, 1)
    env.reset(env_ids=[1])
    aw.rollout(env, 6)
    assert calls == [(3, [0]), (4, [1]), (6, [0]), (7, [1])]


def test_a_global_timer_outlives_resets():
    env, calls = logged(mode="interval", interval_range_s=(0.06, 0.06), is_global_time=True)
    aw.rollout(env, 2)
    env.reset()
    aw.rollout(env, 4)
    assert calls == [(3, None), (6, None)]


def test_a_reset_event_can_wait_some_steps_between_runs():
    env, calls = logged(mode="reset", min_step_count_between_reset=3)
    for rows in ([0, 1], [0, 1], [1], [0, 1]):
        aw.rollout(env, 1)
        env.reset(env_ids=rows)
    assert calls == [(0, [0, 1]), (3, [1]), (4, [0])]


def test_a_term_that_accepts_a_mask_gets_one():
    seen = []

    @ul.accepts_mask
    def note(env, env_ids):
        seen.append(env_ids)

    aw.start(aw.plain_cfg(events={"e": aw.event(note)})).reset(env_ids=[2])
    assert torch.equal(seen[-1], torch.tensor([False, False, True, False]))
