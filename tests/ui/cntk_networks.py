"""Small CNTK networks with blocks and loops, and their numbers by NumPy."""

from dataclasses import replace

import numpy as np

import studio
from studio.graph import BLANK_SLOT, Network
from studio.progress import silent
from studio.rewrite import Edit
from studio.ui.workspace import Loaded

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(3, 3)).astype("f")
X = RANDOM.normal(size=(2, 5, 3)).astype("f")


def show(user, document):
    user.window.show_document(Loaded.of(document, silent))
    return user.workspace.session


def add_block(edit, name, title, inputs, fill):
    """`fill` takes the body's edit and its placeholders, and returns the result."""
    body = Edit(Network("cntk2"))
    given = [body.add_layer("Placeholder", f"in{slot}") for slot in range(len(inputs))]
    body.add_layer("Output", inputs=[fill(body, *given)])
    template = edit.dialect.find(given[0].op._replace(name="Block"), {}).template()
    block = edit.insert(
        replace(
            template,
            name=name,
            attributes={"op_name": title},
            input_slots=(BLANK_SLOT,) * len(inputs),
            output_slots=(BLANK_SLOT,),
            bodies={"body": body.network},
        )
    )
    for source, target in zip(inputs, block.inputs, strict=True):
        edit.connect(source.outputs[0], target)
    return block


def looped_cell():
    """cell = tanh(x + dense(past)), with the block `dense` inside the block `cell`."""

    def dense(edit, weights, data):
        return edit.add_layer("Times", "product", inputs=[weights, data])

    def cell(edit, weights, x, past):
        back = add_block(edit, "dense", "Dense", [weights, past], dense)
        total = edit.add_layer("Plus", "sum", inputs=[x, back])
        return edit.add_layer("Tanh", "squash", inputs=[total])

    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (3,)})
        past = edit.add_layer("PastValue", "past", inputs=[None, edit.add_constant(np.float32(0))])
        block = add_block(edit, "cell", "RNNStep", [edit.add_constant(W, "W"), x, past], cell)
        edit.connect(block.outputs[0], past.inputs[0])
        edit.add_layer("Output", inputs=[block])
    return document


def products(steps):
    """What `product` gives for each step of one sequence."""
    state, found = np.zeros(3), []
    for step in steps:
        found.append(state @ W)
        state = np.tanh(step + found[-1])
    return np.array(found)
