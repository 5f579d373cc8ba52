"""Write docs/ops/, a table of each dialect's ops, from the registry."""

from pathlib import Path

from studio.ops import Kind, Op, dialect
from studio.ops.registry import DIALECT_NAMES

FOLDER = Path(__file__).parent / "ops"

_INTRODUCTION = """\
Made by `python docs/make_op_tables.py`. Every op is **preserved**, also one that is not listed: it
opens and saves unchanged. An **inferred** op has its shapes worked out and checked. A **runnable**
one can be run and converted; attributes that we cannot compute correctly are refused by name.
A note marks numbers that the original runtime cannot give, and that are tested against NumPy.
"""


def table(name: str) -> str:
    vocabulary = dialect(name)
    ops = vocabulary.catalogue(vocabulary.new_properties())
    rows = [
        _row(op, is_executed=vocabulary.successor is None)
        for op in sorted(ops, key=lambda op: (op.id.name.casefold(), len(op.id.domain), op.id))
        if op.kind is not Kind.CAPTURE
    ]
    head = ["| Op | Family | Preserved | Inferred | Runnable | Note |", "|---" * 6 + "|"]
    return "\n".join([f"# Ops of {vocabulary.title}", "", _INTRODUCTION, *head, *rows, ""])


def _row(op: Op, is_executed: bool) -> str:
    runnable = op.inferred and (is_executed or op.kind is not Kind.COMPUTE or op.runnable)
    cells = (
        f"{op.id.name} ({op.id.domain})" if op.id.domain else op.id.name,
        op.category.value,
        *("yes" if holds else "no" for holds in (True, op.inferred, runnable)),
        op.unverified,
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    for dialect_name in DIALECT_NAMES:
        (FOLDER / f"{dialect_name}.md").write_text(table(dialect_name), "utf-8", newline="\n")
