import pytest

from studio.ui.panels.form import ElidedLabel, shortened

WHOLE = "float32 batch_size×sequence_length×384"


@pytest.mark.parametrize("fitting", [WHOLE, "float32 batch…×seque…×384", "float32 b…×s…×384"])
def test_a_narrow_shape_keeps_its_type_its_axes_and_its_numbers(qapp, fitting):
    metrics = ElidedLabel().fontMetrics()
    assert shortened(WHOLE, metrics, metrics.horizontalAdvance(fitting) + 2) == fitting
