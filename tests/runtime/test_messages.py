import io

import numpy as np
import pytest

from studio.runtime.messages import MOST_PIPED_BYTES, attach, detach, receive, send


@pytest.mark.parametrize("count", [0, 10, MOST_PIPED_BYTES + 1])
def test_values_of_any_size_arrive_and_leave_no_file(tmp_path, count):
    array, pipe = np.full(count, ord("\n"), np.uint8), io.BytesIO()
    send(pipe, attach([array, None], lambda: tmp_path / "values"))
    assert (tmp_path / "values").exists() == (count > MOST_PIPED_BYTES)
    (message,) = receive(io.BytesIO(pipe.getvalue()))
    found, nothing = detach(message)
    np.testing.assert_array_equal(found, array)
    assert nothing is None and not found.flags.writeable and not list(tmp_path.iterdir())
    assert not list(receive(io.BytesIO(pipe.getvalue()[:-1])))
