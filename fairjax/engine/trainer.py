"""The training loop of every method. A method supplies a loss, a stream of examples and the parameters to train."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fairjax.engine import feed, memory, mesh, packing, progress
from fairjax.engine.settings import Training
from fairjax.errors import DivergedError
from fairjax.kernels import hardware
from fairjax.kernels.perturbation import adversarial
from fairjax.models.additions import Flat, flatten, unflatten
from fairjax.models.transformer import Params

if TYPE_CHECKING:
    from fairjax.engine.checkpoints import Checkpoints

_STEPS_AHEAD = 8  # on an accelerator, losses are fetched this many steps late to avoid blocking
Scalar = Float[Array, ""]
# (params, constants, batch, dropout key) -> (sums over the batch, the count to divide them by).
# The sum named "loss" is minimised, and all are logged.
Loss = Callable[[Params, Any, feed.StepBatch, PRNGKeyArray | None], tuple[dict[str, Scalar], Scalar]]


@dataclass(frozen=True)
class Objective:
    loss: Loss
    examples: Callable[[], Iterable[feed.Example]]  # the same stream on every call, so that a run can resume
    trains: Callable[[str], bool] = lambda path: True
    constants: Any = None  # arrays that the loss reads, such as a teacher's weights
    boost: Callable[[str], float] = lambda path: 1.0  # scales a parameter's learning rate, as for a new head


class State(NamedTuple):
    step: Int[Array, ""]
    trained: Flat
    optimiser: optax.OptState


class Trained(NamedTuple):
    params: Params
    history: list[dict[str, float]]  # one entry per step
    parameters: int  # the number of trained parameters


Step = Callable[[State, Flat, Any, feed.StepBatch], tuple[State, dict[str, Scalar]]]


def mean_over_texts(summed: Callable[..., Scalar], fgsm_radius: float) -> Loss:
    """Builds a loss that is averaged over texts, from `summed(params, token embeddings, segments, step, key)`.

    A positive `fgsm_radius` adds FGSM adversarial training on the embeddings.
    """
    robust = adversarial(summed, fgsm_radius) if fgsm_radius else summed

    def loss(
        params: Params, _: None, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, Scalar], Scalar]:
        embeddings = params["embedding"]["tokens"]["weight"][step.batch.ids].astype(jnp.float32)
        return {"loss": robust(params, embeddings, jnp.asarray(step.batch.segments), step, key)}, step.texts

    return loss


def make_optimiser(settings: Training, steps: int) -> optax.GradientTransformation:
    warmup, peak = int(settings.warmup * steps), settings.learning_rate
    first = peak / (warmup + 1)  # not zero, which would waste a step
    if settings.schedule == "cosine":
        rate = optax.warmup_cosine_decay_schedule(first, peak, warmup, steps)
    else:
        rate = optax.warmup_constant_schedule(first, peak, warmup)
    clip = optax.clip_by_global_norm(settings.clip_norm) if settings.clip_norm else optax.identity()
    return optax.chain(clip, optax.adamw(rate, weight_decay=settings.weight_decay))


def partition(params: Params, trains: Callable[[str], bool]) -> tuple[Flat, Flat]:
    flat = flatten(params)
    trained = {path: leaf for path, leaf in flat.items() if trains(path)}
    return trained, {path: leaf for path, leaf in flat.items() if path not in trained}


def _new_state(optimiser: optax.GradientTransformation, trained: Flat) -> State:
    """Builds the initial state from a float32 copy of the trained parameters, since each step donates the state."""
    leaves = jax.tree.map(lambda leaf: jnp.array(leaf, jnp.float32), trained)
    return State(jnp.int32(0), leaves, optimiser.init(leaves))


def _abstract_state(trained: Flat, optimiser: optax.GradientTransformation) -> State:
    """Returns the state's shapes and shardings. The optimiser's moments are sharded like their parameters."""
    shapes = jax.eval_shape(functools.partial(_new_state, optimiser), trained)
    several = jax.device_count() > 1
    replicated = mesh.replicated_sharding(mesh.mesh_of(trained)) if several else jax.device_put(0).sharding

    def place(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
        sharding = getattr(trained.get(getattr(path[-1], "key", "")), "sharding", None)
        on_mesh = several and isinstance(sharding, jax.sharding.NamedSharding)
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding if on_mesh else replicated)

    return jax.tree.map_with_path(place, shapes)


def _shardings(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.sharding, tree)


def initial_state(trained: Flat, optimiser: optax.GradientTransformation) -> State:
    shardings = _shardings(_abstract_state(trained, optimiser))
    return jax.jit(functools.partial(_new_state, optimiser), out_shardings=shardings)(trained)  # type: ignore[no-any-return]


def make_step(objective: Objective, optimiser: optax.GradientTransformation, settings: Training, like: State) -> Step:
    def step(state: State, frozen: Flat, constants: Any, batches: feed.StepBatch) -> tuple[State, Any]:
        def loss(trained: Flat, batch: feed.StepBatch, key: PRNGKeyArray | None) -> tuple[Scalar, Any]:
            params = unflatten(trained | frozen)
            sums, count = objective.loss(params, constants, batch, key)
            return sums["loss"], (sums, count)

        def one_pass(index: int | Int[Array, ""]) -> Any:
            key = jax.random.fold_in(jax.random.fold_in(jax.random.key(settings.seed), state.step), index)
            batch = jax.tree.map(lambda array: array[index], batches)
            return jax.grad(loss, has_aux=True)(state.trained, batch, key if settings.dropout else None)

        if settings.accumulation == 1:
            gradients, (sums, count) = one_pass(0)
        else:
            zeros = optax.tree.zeros_like(jax.eval_shape(one_pass, 0))
            gradients, (sums, count) = jax.lax.fori_loop(
                0, settings.accumulation, lambda index, total: optax.tree.add(total, one_pass(index)), zeros
            )
        gradients, means = optax.tree.scale(1 / jnp.maximum(count, 1), (gradients, sums))
        updates, moments = optimiser.update(gradients, state.optimiser, state.trained)
        boosted = {path: objective.boost(path) * update for path, update in cast(Flat, updates).items()}
        trained: Any = optax.apply_updates(state.trained, boosted)
        return State(state.step + 1, trained, moments), means

    return jax.jit(step, donate_argnums=0, out_shardings=(_shardings(like), like.step.sharding))


@jax.jit
def _is_finite(state: State) -> Array:
    return jnp.all(jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]))


def _count_steps(objective: Objective, settings: Training) -> int:
    if settings.epochs is None and settings.steps is not None:
        return settings.steps
    return sum(1 for _ in itertools.islice(feed.steps(objective.examples(), settings), settings.steps))


def _diverged(what: str, step: int, store: "Checkpoints | None") -> DivergedError:
    kept = "No checkpoint had been written."
    if store and store.latest_step:
        kept = f"The last good checkpoint, of step {store.latest_step}, is kept in {store.folder}."
    return DivergedError(f"{what} not finite at step {step}. {kept} Try a lower learning_rate, or clip_norm.")


def _run(params: Params, objective: Objective, settings: Training, store: "Checkpoints | None") -> Trained:
    total = _count_steps(objective, settings)
    optimiser = make_optimiser(settings, total)
    trained, frozen = partition(params, objective.trains)
    like, device_mesh = _abstract_state(trained, optimiser), mesh.mesh_of(params)
    step = make_step(objective, optimiser, settings, like)
    state, history = (store and store.restore(like)) or (initial_state(trained, optimiser), [])
    done = len(history)
    if done:
        progress.say(f"Resuming from step {done} of {total}.")
    # Replaying the stream up to the checkpoint restores the data position and every random draw.
    remaining = itertools.islice(feed.steps(objective.examples(), settings), done, total)
    batches = (mesh.put_rows(feed.collate(*rows, settings.accumulation), 1, device_mesh) for rows in remaining)
    unread: collections.deque[dict[str, Scalar]] = collections.deque()
    ahead = _STEPS_AHEAD if hardware.accelerated() else 0
    with progress.task("Training", total, done) as advance:
        batch = next(batches, None)
        while batch is not None:
            state, means = step(state, frozen, objective.constants, batch)
            unread.append(means)
            batch = next(batches, None)  # prepared while the devices work
            done += 1
            saving = done % settings.checkpoint_every == 0 or batch is None
            while len(unread) > (0 if saving else ahead):
                history.append({name: float(value) for name, value in mesh.to_host(unread.popleft()).items()})
                if not math.isfinite(history[-1]["loss"]):
                    raise _diverged("The loss is", len(history), store)
                advance(1, f"loss {history[-1]['loss']:.4f}")
            if saving and not _is_finite(state):
                raise _diverged("The weights are", done, store)
            if saving and store:
                store.save(done, state, history)
    size = sum(leaf.size for leaf in trained.values())
    return Trained(unflatten(state.trained | frozen), history, size)


def _with_more_accumulation(settings: Training) -> tuple[Training, str | None]:
    """Doubles gradient accumulation, which gives the same updates in less memory.

    Returns the new config and a description of the change, which is None if the microbatch cannot shrink further.
    """
    rows = settings.batch_size or settings.batch_tokens // packing.MIN_WIDTH
    if settings.accumulation * jax.device_count() < rows:
        passes = 2 * settings.accumulation
        return settings.model_copy(update={"accumulation": passes}), f"half the batch in a pass: accumulation={passes}"
    return settings, None


def train(params: Params, objective: Objective, settings: Training, folder: Path | None = None) -> Trained:
    """Trains, resuming from and saving to `folder` if one is given. `params` is left untouched."""
    from fairjax.engine import checkpoints  # Orbax takes seconds to import, and a trained model does not need it

    with checkpoints.opened(folder) as store:
        while True:
            try:
                return _run(params, objective, settings, store)
            except Exception as error:
                if not memory.is_exhausted(error):
                    raise
                settings, remedy = _with_more_accumulation(settings)
                advice = "Set `rematerialise`, train fewer `parameters`, or use `sharded` over more devices."
                memory.after_exhaustion(error, remedy, advice)
