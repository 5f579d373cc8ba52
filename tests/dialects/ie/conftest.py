from tests.formats.ir.conftest import run

__all__ = ["run"]
