import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairjax.engine import prefixes
from fairjax.engine.trie import PrefillRequest, Trie

sequences = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=14).map(tuple), min_size=1, max_size=12)


def texts_seen(trie, path, rows, width):
    """Follows the cache's part by hand. Gives, for each new node, the tokens that it sees in order of position."""
    seen = []
    while trie.left:
        cut = trie.cut(rows, width, trie.deepest_row(rows * width, width), len(path))
        batch = cut.batch
        known = np.concatenate([path, np.stack([batch.ids, batch.positions], -1).reshape(-1, 2)])
        for row, column in zip(*np.nonzero(batch.segments), strict=True):
            earlier = known[cut.ancestor_sources[row]][column < cut.ancestor_reach[row]]
            own = [k for k in range(column + 1) if column < batch.reach[row, k]]
            visible = np.concatenate([earlier, known[len(path) + row * width + np.array(own)]])
            assert visible[:, 1].tolist() == list(range(len(visible)))
            seen.append(tuple(visible[:, 0].tolist()))
        path = known[cut.cache_sources[0]]
    return seen, path


@given(sequences, sequences, st.integers(1, 3), st.integers(1, 5))
def test_every_distinct_prefix_is_computed_once_and_sees_only_itself(first, second, rows, width):
    path, held = np.zeros((16, 2), int), ()
    for group in (first, second):
        known = prefixes.common_length(held, min(group))
        trie = Trie([PrefillRequest(ids, range(len(ids))) for ids in group], known)
        seen, path = texts_seen(trie, path, rows, width)
        every = [min(group)[: n + 1] for n in range(known)] + seen
        assert every == sorted({ids[: n + 1] for ids in group for n in range(len(ids))})
        for ids, nodes in zip(group, trie.nodes, strict=True):
            assert [every[node] for node in nodes] == [ids[: n + 1] for n in range(len(ids))]
        held = trie.last
        assert tuple(path[: len(held), 0]) == held
