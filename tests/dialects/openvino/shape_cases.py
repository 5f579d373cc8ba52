"""Random layers with static inputs, mostly valid. A maker gives (op, operands, attributes).

An operand is a tuple (the shape of a float32 input) or an array or list (a constant).
"""

import numpy as np

AUTO_PADS = ["explicit", "explicit", "valid", "same_upper", "same_lower"]
MAKERS = {}


def maker(make):
    MAKERS[make.__name__] = make
    return make


def some(r, count, low, high):
    return [r.randint(low, high) for _ in range(count)]


def shape(r, low=1, high=4):
    return tuple(some(r, r.randint(low, high), 1, 6))


def slip(r, value):
    """Now and then a wrong one."""
    return value + (r.random() < 0.08)


def axis_of(r, data):
    return slip(r, r.randrange(-len(data), len(data)))


def window(r, rank):
    return {
        "strides": some(r, slip(r, rank), 1, 3),
        "pads_begin": some(r, rank, 0, 2),
        "pads_end": some(r, rank, 0, 2),
        "auto_pad": r.choice(AUTO_PADS),
    }


def filtering(r, op, backward):
    rank, groups = r.randint(1, 3), some(r, op.startswith("Group"), 1, 3)
    taken, given = some(r, 2, 1, 3)
    data = (r.randint(1, 3), slip(r, taken * (groups or [1])[0]), *some(r, rank, 2, 12))
    channels = (taken, given) if backward else (given, taken)
    filters = (*groups, *channels, *some(r, rank, 1, 3))
    return op, [data, filters], window(r, rank) | {"dilations": some(r, rank, 1, 2)}


@maker
def convolution(r):
    return filtering(r, r.choice(["Convolution", "GroupConvolution"]), backward=False)


@maker
def backward_convolution(r):
    op = r.choice(["ConvolutionBackpropData", "GroupConvolutionBackpropData"])
    op, operands, attributes = filtering(r, op, backward=True)
    sizes = operands[0][2:]
    if r.random() < 0.3:
        operands.append([size * r.randint(1, 2) for size in sizes])
    return op, operands, attributes | {"output_padding": some(r, len(sizes), 0, 1)}


@maker
def pooling(r):
    op = r.choice(["MaxPool", "AvgPool", "opset8.MaxPool", "opset14.MaxPool", "opset14.AvgPool"])
    rank = r.randint(1, 3)
    roundings = ["floor", "ceil"] + ["ceil_torch"] * ("14" in op)
    attributes = window(r, rank) | {"kernel": some(r, rank, 1, 4)}
    attributes["rounding_type"] = r.choice(roundings)
    if "Avg" in op:
        attributes["exclude-pad"] = r.random() < 0.5
    elif "." in op:
        attributes |= {"dilations": some(r, rank, 1, 2), "axis": 0, "index_element_type": "i64"}
    return op, [(*some(r, 2, 1, 3), *some(r, rank, 2, 12))], attributes


@maker
def batch_normalisation(r):
    data = shape(r, 2)
    weights = [(slip(r, data[1]),) * slip(r, 1) for _ in range(4)]
    return "opset5.BatchNormInference", [data, *weights], {"epsilon": 0.001}


@maker
def strided_slice(r):
    data = shape(r)
    count = slip(r, r.randint(1, len(data)))
    chances = {"begin": 0.3, "end": 0.3, "new_axis": 0.15, "shrink_axis": 0.15, "ellipsis": 0.1}
    masks = {
        f"{name}_mask": [int(r.random() < chance) for _ in range(count)]
        for name, chance in chances.items()
    }
    # Outside the axis, an index is an error here and is not checked by OpenVINO.
    begin = [r.randint(-1, 0) if on else r.randint(-8, 8) for on in masks["shrink_axis_mask"]]
    strides = [r.choice([-2, -1, 1, 1, 2, 3]) for _ in range(count)]
    return "StridedSlice", [data, begin, some(r, count, -8, 8), strides], masks


@maker
def python_slice(r):
    data = shape(r)
    axes = r.sample(range(len(data)), r.randint(1, len(data)))
    begin, end = ([r.choice([*range(-8, 9), 2**63 - 1]) for _ in axes] for _ in range(2))
    return "opset8.Slice", [data, begin, end, [r.choice([-2, -1, 1, 2]) for _ in axes], axes], {}


def stretchable(r, data):
    return tuple(r.choice([1, slip(r, size)]) for size in data[r.randint(0, len(data)) :])


@maker
def elementwise(r):
    data = shape(r)
    operands = [stretchable(r, data), stretchable(r, data)]
    return r.choice(["Add", "Maximum", "Less"]), operands, {"auto_broadcast": "numpy"}


@maker
def matmul(r):
    batch, (rows, inner, columns) = shape(r, 0, 2), some(r, 3, 1, 5)
    left = (*stretchable(r, batch), rows, inner)
    right = (*stretchable(r, batch), slip(r, inner), columns)
    return "MatMul", [left, right], {"transpose_a": False, "transpose_b": r.random() < 0.2}


@maker
def concat(r):
    data = shape(r)
    others = [tuple(slip(r, size) for size in data) for _ in range(r.randint(1, 2))]
    return "Concat", [data, *others], {"axis": axis_of(r, data)}


@maker
def reshape(r):
    data = shape(r)
    kept = r.randint(0, len(data) - 1)
    target = [r.choice([0, size]) for size in data[:kept]] + [-1] + some(r, r.randint(0, 1), 1, 3)
    return "Reshape", [data, target], {"special_zero": True}


@maker
def transpose(r):
    data = shape(r)
    return "Transpose", [data, [slip(r, a) for a in r.sample(range(len(data)), len(data))]], {}


@maker
def reduction(r):
    data, op = shape(r), r.choice(["ReduceSum", "ReduceMin", "ReduceMean"])
    return op, [data, [axis_of(r, data)]], {"keep_dims": r.random() < 0.5}


@maker
def unsqueeze(r):
    data = shape(r)
    return "Unsqueeze", [data, [axis_of(r, (*data, 1))]], {}


@maker
def gather(r):
    data = shape(r)
    indices = np.zeros(shape(r, 0, 2), np.int64)
    return "opset8.Gather", [data, indices, np.int64(axis_of(r, data))], {"batch_dims": 0}


@maker
def pad(r):
    data = shape(r)
    pads = [some(r, slip(r, len(data)), 0, 2) for _ in range(2)]
    return "Pad", [data, *pads], {"pad_mode": "constant"}


@maker
def tile(r):
    return "Tile", [shape(r), some(r, r.randint(1, 4), 1, 3)], {}


@maker
def split(r):
    data = tuple(2 * size for size in shape(r))
    return "Split", [data, np.int64(axis_of(r, data))], {"num_splits": slip(r, 2)}


@maker
def top_k(r):
    data = shape(r)
    attributes = {"axis": axis_of(r, data), "mode": "max", "sort": "value"}
    k = np.int64(r.randint(1, min(data)))
    return "opset3.TopK", [data, k], attributes | {"index_element_type": "i32"}


@maker
def non_zero(r):
    return "opset3.NonZero", [shape(r)], {"output_type": "i64"}


@maker
def softmax(r):
    data = shape(r)
    return "opset8.Softmax", [data], {"axis": axis_of(r, data)}


@maker
def broadcast(r):
    target = shape(r)
    mode = r.choice(["numpy", "bidirectional"])
    return "opset3.Broadcast", [stretchable(r, target), list(target)], {"mode": mode}


@maker
def variadic_split(r):
    data = tuple(size + 1 for size in shape(r))
    axis = r.randrange(len(data))
    lengths = [slip(r, 1), r.choice([-1, data[axis] - 1])]
    return "VariadicSplit", [data, np.int64(axis), lengths], {}


@maker
def blocks(r):
    block, (batch, channels, *sizes) = r.randint(1, 3), some(r, 4, 1, 4)
    attributes = {"block_size": block, "mode": "blocks_first"}
    if r.random() < 0.5:
        return "DepthToSpace", [(batch, slip(r, channels * block**2), *sizes)], attributes
    return "SpaceToDepth", [(batch, channels, *(slip(r, n * block) for n in sizes))], attributes


@maker
def interpolate(r):
    data = shape(r, 4, 4)
    attributes = {
        "mode": "nearest",
        "shape_calculation_mode": "sizes",
        "pads_begin": [0, r.randint(0, 1), 0, 0],
        "pads_end": [0] * 4,
        "coordinate_transformation_mode": "half_pixel",
        "nearest_mode": "floor",
        "antialias": False,
        "cube_coeff": -0.75,
    }
    return "opset11.Interpolate", [data, some(r, 2, 1, 9), [2, 3]], attributes
