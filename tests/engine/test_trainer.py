import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from fairjax.engine import checkpoints, feed, packing, trainer
from fairjax.engine.settings import Training
from fairjax.errors import DivergedError

TABLE = np.float32(np.random.default_rng(0).normal(size=(20, 3)))
PARAMS = {"table": {"weight": jnp.array(TABLE)}, "scale": {"weight": jnp.array([1.0, 2, 3])}}
SEQUENCES = [np.random.default_rng(n).integers(1, 20, 5 + 3 * (n % 9)).tolist() for n in range(40)]


def objective(settings, poisoned=None, stop_at=None, trains=lambda path: True):
    def loss(params, constants, step, key):
        outputs = params["table"]["weight"][step.batch.ids] @ params["scale"]["weight"]
        noise = 0 if key is None else jax.random.normal(key, outputs.shape)
        real = step.batch.segments > 0
        return {"loss": jnp.where(real, (outputs - step.features["target"] + noise) ** 2, 0).sum()}, real.sum()

    def examples():
        for index, ids in enumerate(feed.epochs(lambda: SEQUENCES, settings)):
            if index == stop_at:
                raise KeyboardInterrupt
            target = np.full(len(ids), np.nan if index == poisoned else 1, np.float32)
            yield feed.Example(packing.Piece(ids), {"target": target})

    return trainer.Objective(loss, examples, trains)


@pytest.mark.parametrize("accumulation", [1, 3])
def test_steps_match_pytorch_adamw(accumulation):
    settings = Training(
        steps=5,
        batch_size=8,
        shuffle=False,
        learning_rate=0.1,
        weight_decay=0.1,
        warmup=0,
        clip_norm=1,
        accumulation=accumulation,
    )
    trained = trainer.train(PARAMS, objective(settings), settings)
    table, scale = torch.tensor(TABLE, requires_grad=True), torch.tensor([1.0, 2, 3], requires_grad=True)
    optimiser = torch.optim.AdamW([table, scale], 0.1, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 5)
    for step in range(5):
        optimiser.zero_grad()
        loss = ((table[np.concatenate(SEQUENCES[8 * step : 8 * step + 8])] @ scale - 1) ** 2).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_([table, scale], 1)
        optimiser.step()
        schedule.step()
        assert trained.history[step]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    np.testing.assert_allclose(trained.params["table"]["weight"], table.detach(), atol=1e-4)
    np.testing.assert_array_equal(PARAMS["table"]["weight"], TABLE)  # the caller's copy was not donated


def test_frozen_parameters_have_no_state_and_stay_put():
    settings = Training(steps=3, weight_decay=0.5)
    method = objective(settings, trains=lambda path: path.startswith("scale"))
    trained = trainer.train(PARAMS, method, settings)
    np.testing.assert_array_equal(trained.params["table"]["weight"], TABLE)
    assert trained.parameters == 3 and not np.array_equal(trained.params["scale"]["weight"], [1, 2, 3])
    state = trainer.initial_state(trainer.partition(PARAMS, method.trains)[0], trainer.make_optimiser(settings, 3))
    assert max(leaf.size for leaf in jax.tree.leaves(state)) == 3


@pytest.mark.parametrize("damaged", [None, "cut", "notes"])
def test_resuming_gives_the_uninterrupted_weights(tmp_path, damaged):
    settings = Training(steps=12, batch_size=8, checkpoint_every=3, dropout=True, learning_rate=0.1)
    expected = trainer.train(PARAMS, objective(settings), settings)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(PARAMS, objective(settings, stop_at=66), settings, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["3", "6"]
    if damaged == "notes":
        (tmp_path / "6/notes/metadata").write_text("{")
    if damaged == "cut":
        for file in filter(lambda path: path.is_file(), (tmp_path / "6" / "state").rglob("*")):
            file.write_bytes(file.read_bytes()[:10])
    # Other starting weights show that the checkpoint, not a rerun, produced the result.
    resumed = trainer.train(jax.tree.map(jnp.zeros_like, PARAMS), objective(settings), settings, tmp_path)
    jax.tree.map(np.testing.assert_array_equal, resumed.params, expected.params)
    assert resumed.history == expected.history


def test_a_changed_byte_in_a_checkpoint_is_noticed(tmp_path):
    states = [{"weight": jax.random.normal(jax.random.key(step), (5000,))} for step in (1, 2)]
    with checkpoints.opened(tmp_path) as store:
        for step, state in enumerate(states, 1):
            store.save(step, state, [{"loss": 0.0}] * step)
        largest = max((tmp_path / "2").rglob("d/*"), key=lambda path: path.stat().st_size)
        content = bytearray(largest.read_bytes())
        content[len(content) // 2] ^= 1
        largest.write_bytes(content)
        restored, history = store.restore(states[0])
    assert len(history) == 1 and (restored["weight"] == states[0]["weight"]).all()


@pytest.mark.parametrize("fault", [PermissionError(13, "Denied"), ValueError("PERMISSION_DENIED: a"), TypeError("a")])
def test_a_checkpoint_that_cannot_be_read_now_is_not_taken_for_damaged(tmp_path, monkeypatch, fault):
    def refuse(*_, **__):
        raise fault

    state = {"weight": jnp.ones(3)}
    with checkpoints.opened(tmp_path) as store:
        store.save(1, state, [{"loss": 0.0}])
        with monkeypatch.context() as patch, pytest.raises((OSError, TypeError)):
            patch.setattr(store._manager, "restore", refuse)
            store.restore(state)
        assert store.restore(state) is not None


def test_a_non_finite_loss_keeps_the_last_good_checkpoint(tmp_path):
    settings = Training(steps=9, batch_size=8, checkpoint_every=2)
    with pytest.raises(DivergedError, match=r"not finite at step 6\. The last good checkpoint, of step 4"):
        trainer.train(PARAMS, objective(settings, poisoned=42), settings, tmp_path)
    repaired = trainer.train(PARAMS, objective(settings), settings, tmp_path)
    jax.tree.map(
        np.testing.assert_array_equal, repaired.params, trainer.train(PARAMS, objective(settings), settings).params
    )


def test_epochs_set_the_number_of_steps():
    settings = Training(steps=None, epochs=3, batch_size=8)
    assert len(trainer.train(PARAMS, objective(settings), settings).history) == 15
