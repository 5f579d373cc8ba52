import gc
import weakref

import pytest
import shiboken6

from studio.ui.garbage import Collector


class Knot:
    def __init__(self):
        self.me = self


@pytest.fixture
def collector(qapp):
    yield (made := Collector(qapp))
    shiboken6.delete(made)
    gc.unfreeze()
    gc.enable()


def test_small_garbage_goes_at_once(collector):
    knots = [weakref.ref(Knot()) for _ in range(3000)]
    collector.collect()
    assert not any(knot() for knot in knots)


def test_a_large_model_is_left_alone_until_a_thaw(collector):
    model = [Knot() for _ in range(50_000)]
    watched = weakref.ref(model[0])
    collector.collect()
    assert len(gc.get_objects()) < 1000
    del model
    collector.thaw_soon()
    collector.collect()
    assert watched() is None
