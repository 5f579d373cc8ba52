import pytest

from docs.make_op_tables import FOLDER, table
from studio.ops.registry import DIALECT_NAMES


@pytest.mark.parametrize("name", DIALECT_NAMES)
def test_the_op_table_is_current(name):
    written = (FOLDER / f"{name}.md").read_text("utf-8")
    assert written == table(name), "run: python docs/make_op_tables.py"
