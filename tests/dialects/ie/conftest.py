from tests.formats.ir.conftest import assert_lossless, run, saved

__all__ = ["assert_lossless", "run", "saved"]
