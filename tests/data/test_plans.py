import pytest

from underspeech.jobs.plans import cut_into_batches


@pytest.mark.parametrize(
    ("costs", "count", "sizes"),
    [([1.0] * 10 + [1.001] * 14, 2, [12, 12]), ([1.0], 3, [1]), ([1.0, 1.0, 50.0], 2, [2, 1]), ([1.0] * 9, 3, [3] * 3)],
)
def test_batches_are_even_and_hold_every_clip_once(costs, count, sizes):
    batches = list(cut_into_batches(costs, count))
    assert [len(batch) for batch in batches] == sizes
    assert [index for batch in batches for index in batch] == list(range(len(costs)))
