"""The command `extract`."""

from collections.abc import Sequence
from pathlib import Path

import click

from studio.cli.terminal import show, working

_PATH = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("file", type=_PATH)
@click.argument("out", type=_PATH)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME",
    help="A tensor that becomes an input. Can be repeated.",
)
@click.option(
    "--output",
    "outputs",
    multiple=True,
    required=True,
    metavar="NAME",
    help="A tensor that becomes an output. Can be repeated.",
)
def extract(file: Path, out: Path, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Write the part between tensors, in the same format."""
    from studio.document import Document
    from studio.formats.writing import refuse_own_weights
    from studio.surgery import cutting

    refuse_own_weights(file, out)
    with working() as progress:
        document = Document.open(file, progress)
        notes = cutting.extract(document, inputs, outputs).notes
        document.save(out, progress)
    show([f"Wrote {out}", *(f"  {note}" for note in notes)])
