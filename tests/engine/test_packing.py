import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairjax.engine import feed, inference, packing, prefixes
from fairjax.engine.settings import Training


@given(st.lists(st.integers(1, 300), min_size=1, max_size=200))
def test_every_piece_is_placed_once_and_whole(lengths):
    pieces = [packing.Piece([index + 1] * length) for index, length in enumerate(lengths)]
    seen = []
    for batch, indices, starts in inference.batches(pieces):
        assert np.count_nonzero(batch.segments) == sum(lengths[index] for index in indices)
        for index, start in zip(indices, starts, strict=True):
            span = slice(start, start + lengths[index])
            assert batch.ids.reshape(-1)[span].tolist() == pieces[index].ids
            assert batch.positions.reshape(-1)[span].tolist() == list(range(lengths[index]))
        seen += indices
    assert sorted(seen) == list(range(len(lengths)))


def test_sentences_pack_with_under_three_percent_padding_in_few_shapes():
    lengths = np.random.default_rng(0).gamma(6, 3.5, 5000).astype(int) + 3
    shapes = [packed.batch.ids.shape for packed in inference.batches([packing.Piece([1] * n) for n in lengths])]
    assert sum(rows * width for rows, width in shapes) < 1.03 * lengths.sum()
    assert len(set(shapes)) <= 4


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=40).map(tuple), min_size=1, max_size=30))
def test_a_token_in_a_tree_sees_exactly_its_own_prefix(sequences):
    trees = prefixes.prefix_trees(sequences)
    assert sorted(ids for tree in trees for ids in tree.paths) == sorted(set(sequences))
    for tree in trees:
        for ids, path in tree.paths.items():
            for depth, node in enumerate(path):
                visible = [tree.ids[key] for key in range(node + 1) if node < tree.reach[key]]
                assert (visible, tree.depths[node]) == (list(ids[: depth + 1]), depth)


def test_a_shared_prefix_is_stored_once():
    (tree,) = prefixes.prefix_trees([(*range(100), ending) for ending in (1, 2, 3)])
    assert len(tree.ids) == 103


@given(st.lists(st.integers(1, 200), min_size=1, max_size=80), st.sampled_from([None, 7]))
def test_an_epoch_trains_on_each_example_once(lengths, batch_size):
    settings = Training(steps=None, epochs=2, batch_size=batch_size, batch_tokens=128)
    examples = [feed.Example(packing.Piece([n + 1] * k), {"own": np.full(k, n + 1)}) for n, k in enumerate(lengths)]
    counts = np.zeros(len(lengths) + 1, int)
    for rows in feed.steps(feed.epochs(lambda: examples, settings), settings):
        step = feed.collate(*rows, accumulation=3)
        np.testing.assert_array_equal(step.features["own"], step.batch.ids)
        counts += np.bincount(step.batch.ids.ravel(), minlength=len(counts))
    assert counts[1:].tolist() == [2 * length for length in lengths]


def test_an_endless_stream_is_shuffled_as_it_goes():
    first = list(itertools.islice(feed.epochs(itertools.count, Training()), 100))
    assert len(set(first)) == 100 and first != sorted(first)
