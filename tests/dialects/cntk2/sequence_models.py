"""For CNTK's own Python 3.6: builds models, and saves each with its inputs and CNTK's results."""

import sys

import cntk as C
import numpy as np
from cntk import layers, sequence

FOLDER, ORACLES = sys.argv[1:]
sys.path.insert(0, ORACLES)
cntk_eval = __import__("cntk_eval")

RANDOM = np.random.RandomState(0)
LENGTHS = np.array([5, 8, 2, 7])
ARRAYS = {}


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def steps(name, array, lengths=LENGTHS, **options):
    ARRAYS[name], ARRAYS[name + ".lengths"] = array.astype("f"), lengths
    return sequence.input_variable(array.shape[2:], name=name, **options)


def samples(name, array):
    ARRAYS[name] = np.array(array, "f")
    return C.input_variable(ARRAYS[name].shape[1:], name=name)


def save(name, **outputs):
    model = C.combine([C.alias(value, name=key) for key, value in sorted(outputs.items())])
    model.save(f"{FOLDER}/{name}.model")
    names = {argument.name for argument in model.arguments}
    inputs = {key: array for key, array in ARRAYS.items() if key.split(".")[0] in names}
    runnable = cntk_eval.runnable(model.outputs)
    feed, timed = cntk_eval.make_feed(runnable.arguments, inputs)
    values, expected = runnable.eval(feed), {}
    for key, output in zip(sorted(outputs), runnable.outputs):  # noqa: B905
        expected.update(cntk_eval.to_arrays(key, output, values[output], timed, True))
    np.savez(f"{FOLDER}/{name}.inputs.npz", **inputs)
    np.savez(f"{FOLDER}/{name}.expected.npz", **expected)


x, y = steps("x", normal(4, 8, 3)), steps("y", normal(4, 8, 3))
other = steps("other", normal(4, 6, 3), np.array([3, 2, 6, 4]), sequence_axis=C.Axis("other"))
twin = steps("twin", normal(4, 9, 3), sequence_axis=C.Axis("twin"))
flags = steps("flags", (RANDOM.rand(4, 8, 1) < 0.5) | (np.arange(8) == 1)[:, None])
weights = steps("weights", RANDOM.choice([0, 1 / 3, 0.5, 2, -1], (4, 8, 1)) + 3 * np.eye(8, 1))
one, table = samples("one", normal(4, 3)), samples("table", normal(4, 8, 2))
counts = samples("counts", [3, 1, 8, 2])
unpacked = sequence.unpack(x, -7).outputs

save(
    "selection",
    where=sequence.where(weights),
    thirds=sequence.where(flags * 0 + 1 / 3),
    gathered=sequence.gather(x, flags),
    scattered=sequence.scatter(sequence.gather(x, flags), flags),
    first=sequence.first(x),
    last=sequence.last(x),
    inner=sequence.slice(x, 1, 0) + sequence.slice(y, 0, -1),
    tail=sequence.slice(x, -2, 0),
    last_chosen=sequence.last(sequence.gather(x, flags)),
)
save(
    "axes",
    spread=sequence.broadcast_as(one, x),
    constant=C.reconcile_dynamic_axes(C.constant(normal(2)), x),
    moved=C.reconcile_dynamic_axes(twin, x) + x,
    unpacked=unpacked[0],
    mask=unpacked[1],
    whole=C.to_sequence(table),
    cut=sequence.future_value(C.to_sequence(table, counts)),
    like=sequence.future_value(C.to_sequence_like(table, x)),
    softmax=sequence.softmax(x),
    continued=sequence.past_value(x, other, 2),
    preceded=sequence.future_value(x, other, 2),
)


def loop(step, delay=sequence.past_value, **options):
    state = C.placeholder(3, x.dynamic_axes)
    result = step(delay(state, **options))
    return result.replace_placeholders({state: result.output})


def attend(state):
    memory, valid = layers.PastValueWindow(6, axis=-2)(other).outputs
    memory = sequence.broadcast_as(memory * valid, state)
    return C.tanh(C.reshape(C.reduce_sum(memory * state, axis=0), 3) + x)


with layers.default_options(init=C.normal(0.5, seed=1)):
    encoded = layers.Fold(layers.GRU(3))(other)
    save(
        "loops",
        lstm=layers.Recurrence(layers.LSTM(4, 5, use_peepholes=True), go_backwards=True)(x),
        decoded=layers.RecurrenceFrom(layers.GRU(3), go_backwards=True)(encoded, x),
        folded=layers.Fold(C.element_max, initial_state=-9)(x),
        far=loop(lambda h: C.tanh(h + x), sequence.future_value, time_step=3, initial_state=0.5),
        twice=loop(lambda h: C.tanh(h + sequence.past_value(h) + x * one)),
        reconciled=loop(lambda h: C.tanh(h + C.reconcile_dynamic_axes(twin, h) + y)),
        windowed=loop(attend),
        attended=loop(lambda h: C.tanh(layers.AttentionModel(5)(other, h) + x)),
        unfolded=layers.UnfoldFrom(lambda h: C.tanh(h + 0.3), length_increase=1.5)(one, x),
    )


def stack(cell, count, both, data=x):
    packed = C.parameter((C.InferredDimension, 3), C.normal(0.4, seed=2), data.dtype)
    return C.optimized_rnnstack(data, packed, 4, count, both, cell)


save(
    "stacks",
    lstm=stack("lstm", 2, True),
    relu=stack("rnnReLU", 1, True),
    tanh=stack("rnnTanh", 3, False),
)
with layers.default_options(dtype=np.float64):
    wide = steps("wide", normal(4, 8, 3), dtype=np.float64)
    save("float64", stack=stack("lstm", 2, True, wide), loop=layers.Fold(layers.GRU(2))(wide))

classes = np.eye(4)[RANDOM.randint(0, 3, (4, 8))]
starts = (np.arange(8) == 0) | (RANDOM.rand(4, 8) < 0.3) & (np.arange(8) % 2 == 0)
labels, scores = (
    steps("labels", classes * (1 + starts[..., None])),
    steps("scores", normal(4, 8, 4)),
)
graph = C.labels_to_graph(labels)
save(
    "criteria",
    ctc=C.forward_backward(graph, scores, 3),
    ctc0=C.forward_backward(graph, scores, 3, 0),
    ctc1=C.forward_backward(graph, scores, 3, 1),
    ctc3=C.forward_backward(graph, scores, 3, 3),
    edits=C.edit_distance_error(scores, labels),
    squashed=C.edit_distance_error(labels, scores, 1, 1, 1, True, [3]),
    penalised=C.edit_distance_error(scores, labels, 3, 0.5, 1, True, [0]),
    free=C.edit_distance_error(scores, labels, 0, 0, 0),
    top=C.classification_error(scores, labels, topN=2),
    cosine=C.cosine_distance(x * flags, y),
)

gain = samples("gain", np.array([[7, 3, 1, 0, 0, 0, 3, 3, 1, 0, 1]]).T)
group = samples("group", np.array([[4, 4, 4, 4, 2, 2, 4, 4, 4, 4, 9]]).T)
score = samples("score", np.array([[1, 1, 0, 2, 1, 2, 0, 3, 3, 1, 5]]).T)
full = np.full(3, 4)
a, b = steps("a", normal(3, 4, 5), full), steps("b", normal(3, 4, 5), full)
save(
    "ranking",
    ndcg=C.ndcg_at_1(score, gain, group),
    lambdas=C.lambda_rank(score, gain, group),
    logistic=C.weighted_binary_cross_entropy(C.sigmoid(score), C.greater(gain, 1), group),
)
save(
    "negatives",
    timed=sequence.past_value(a),
    near=C.cosine_distance_with_negative_samples(a, b, 1, 2),
    far=C.cosine_distance_with_negative_samples(a, b, 11, 3),
)
