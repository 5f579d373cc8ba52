"""Any sequence of operations undoes to the exact original, and redoes to the same end."""

import random
import re
import zipfile

import numpy as np
import pytest

import studio
from studio import surgery
from studio.analysis import Analysis
from studio.document import Document
from studio.document.node_groups import NAMES
from studio.document.saving import native_suffix
from studio.errors import StudioError
from studio.surgery.cloning import TREATMENTS
from tests.surgery.drawn_networks import DIALECTS, OPS, drawn
from tests.ui.cntk_networks import looped_cell


class Chance(random.Random):
    """Arguments that mostly fit the document, and sometimes do not."""

    def __init__(self, seed, document):
        super().__init__(seed)
        self.document = document

    def layer(self):
        return self.choice([*self.document.network.names, "missing"])

    def weight(self):
        return self.choice([*surgery.named_weights(self.document.analysis), self.layer()])

    def op(self):
        return self.choice(OPS[self.document.network.dialect])

    def span(self):
        """A tensor, and one a few layers after it."""
        network = self.document.network
        first = last = self.choice([layer.id for layer in network if layer.outputs])
        for _ in range(3):
            last = self.choice(
                [k for k in network.successors(last) if network[k].outputs] or [last]
            )
        return [network[first]], [network[last]]


def bypass(document, chance):
    doomed = chance.layer()

    def rule(edit, layer):
        if layer.name == doomed and layer.inputs:
            return edit.network.source_of(layer.inputs[edit.op(layer).data_slot])
        return None

    surgery.apply_rules(document, rule)


def import_doubled(document, chance):
    weights = surgery.named_weights(document.analysis).items()
    arrays = {name: 2 * weight.tensor.array() for name, weight in weights}
    surgery.import_weights(document, {**arrays, "stray": np.ones(1)}, chance.random() < 0.3)


OPERATIONS = {
    "prune": lambda d, c: surgery.prune(d),
    "tag": lambda d, c: surgery.tag(d, c.choice(NAMES), c.layer()),
    "untag": lambda d, c: surgery.untag(d, c.choice(NAMES), c.layer()),
    "rule": bypass,
    "replace": lambda d, c: surgery.replace_layers(
        d, [c.layer()], c.op(), allow_errors=c.random() < 0.3, discard_weights=True
    ),
    "clone": lambda d, c: surgery.clone(
        d, *c.span(), parameters=c.choice(TREATMENTS), prefix=c.choice("ab")
    ),
    "join": lambda d, c: surgery.clone(d, "x", "relu", source=drawn(d.network.dialect), prefix="c"),
    "extract": lambda d, c: surgery.extract(d, *c.span()),
    "make input": lambda d, c: surgery.make_input(d, c.layer()),
    "make output": lambda d, c: surgery.make_output(d, c.layer()),
    "delete tail": lambda d, c: surgery.delete_tail(d, c.layer()),
    "set": lambda d, c: surgery.set_weights(d, c.weight(), 0.5),
    "reinitialise": lambda d, c: surgery.reinitialise_weights(d, c.weight()),
    "freeze": lambda d, c: surgery.freeze_weights(d, c.weight()),
    "unfreeze": lambda d, c: surgery.unfreeze_weights(d, c.weight()),
    "share": lambda d, c: surgery.share_weights(d, "first", c.choice(["second", c.layer()])),
    "unshare": lambda d, c: surgery.unshare_weights(d, c.weight()),
    "import": import_doubled,
}
# Each starts a process to check its numbers, so only one sequence of each network has them.
RUNNING = {
    "reshape": lambda d, c: surgery.reshape(d, c.choice([2, 3, "dynamic"])),
    "fold constants": lambda d, c: surgery.fold_constants(d),
    "fold normalisation": lambda d, c: surgery.fold_batch_norm(d),
    "drop identities": lambda d, c: surgery.drop_identities(d),
}
SEQUENCES = 8


def saved(document, folder):
    """The bytes of a project, and of the model in its own format if that can hold it."""
    folder.mkdir()
    document.save(folder / "model.studio")
    try:
        document.save(folder / f"model{native_suffix(document.network.dialect)}")
    except StudioError:
        assert folder.name != "original"
    with zipfile.ZipFile(folder / "model.studio") as project:
        # Ids are never given out twice, so undo does not wind their counter back.
        parts = [re.sub(rb'"next_id": ?\d+', b"", project.read(n)) for n in project.namelist()]
    return {path.name: path.read_bytes() for path in folder.iterdir()} | {"model.studio": parts}


def check_sequence(document, operations, chance, folder):
    """Returns how many operations changed the document, and how many were refused."""
    folder.mkdir()
    states, refused = [document.network.snapshot()], 0
    original = saved(document, folder / "original")
    for name in chance.sample(list(operations), len(operations)):
        step = document.history.last_done
        try:
            operations[name](document, chance)
        except StudioError:
            refused += 1
            assert document.history.last_done is step, name
        if document.history.last_done is step:
            assert document.network == states[-1], name
        else:
            states.append(document.network.snapshot())
        assert document.diagnostics == Analysis(document.network.snapshot()).diagnostics, name
    end = saved(document, folder / "end")
    for state in reversed(states[:-1]):
        assert document.undo() and document.network == state
    assert not document.undo()
    assert saved(document, folder / "undone") == original
    for state in states[1:]:
        assert document.redo() and document.network == state
    assert saved(document, folder / "redone") == end
    return len(states) - 1, refused


@pytest.mark.parametrize("kind", [*DIALECTS, "loop"])
def test_any_sequence_undoes_and_redoes_exactly(kind, tmp_path):
    new = looped_cell() if kind == "loop" else drawn(kind, spare=kind != "ie")
    new.save(path := tmp_path / f"model{native_suffix(new.network.dialect)}")
    counts = []
    for seed in range(SEQUENCES):
        # A model from a file has records and trained weights, which a drawn one lacks.
        document = Document(new.network.snapshot()) if seed % 2 else studio.open(path)
        operations = OPERATIONS if seed else {**RUNNING, "clone": OPERATIONS["clone"]}
        chance = Chance(f"{kind} {seed}", document)
        counts.append(check_sequence(document, operations, chance, tmp_path / str(seed)))
    assert min(np.sum(counts, axis=0)) >= 2 * SEQUENCES
