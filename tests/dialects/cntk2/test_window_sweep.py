"""Random geometries, all in one file, against CNTK 2.7."""

import numpy as np
import pytest

import studio


class Sweep:
    def __init__(self, seed, dtype="float32", axes="batch", free=False):
        self.random = np.random.default_rng(seed)
        self.dtype, self.axes, self.free = dtype, axes, free
        self.document = studio.new("cntk2")
        self.inputs, self.outputs = {}, []

    def numbers(self, low, high, count):
        return tuple(self.random.integers(low, high + 1, count).tolist())

    def chance(self, share=0.5):
        return bool(self.random.random() < share)

    def normal(self, shape):
        return self.random.normal(size=shape).astype(self.dtype)

    def data(self, edit, shape, values=None, free=None):
        name = f"x{len(self.inputs)}"
        leading = (2, 3) if self.axes == "sequence" else (2,)
        self.inputs[name] = self.normal(leading + shape) if values is None else values(leading)
        if self.free if free is None else free:
            shape = (shape[0], *(None for _ in shape[1:]))
        attributes = {"shape": shape, "element": self.dtype, "dynamic_axes": self.axes}
        return edit.add_layer("Input", name, attributes=attributes)

    def geometry(self, rank, over_channels):
        """Sizes, a kernel, and attributes that CNTK accepts for them."""
        kernel, strides = self.numbers(1, 4, rank), self.numbers(1, 4, rank)
        sizes = tuple(np.add(kernel, self.numbers(0, 6 if rank < 4 else 3, rank)).tolist())
        automatic = tuple(self.chance(0.6) for _ in kernel)
        lower = upper = (0,) * rank
        # CNTK checks explicit pads against a made-up size if the real one is free.
        if self.chance(0.25) and not self.free:
            automatic = (False,) * rank
            lower = tuple(int(self.random.integers((k + 1) // 2)) for k in kernel)
            strides = tuple(min(s, k) for s, k in zip(strides, kernel, strict=True))
            upper = tuple(((np.array(kernel) - sizes - lower) % strides).tolist())
        lists = {"strides": strides, "autoPadding": automatic, "lowerPad": lower, "upperPad": upper}
        if not over_channels:
            idle = {"strides": 1, "autoPadding": False, "lowerPad": 0, "upperPad": 0}
            lists = {key: (idle[key], *values[1:]) for key, values in lists.items()}
        return sizes, kernel, lists

    def convolution(self, edit):
        rank = self.numbers(2, 4, 1)[0]
        sliding = self.chance(0.25)
        sizes, kernel, attributes = self.geometry(rank, sliding)
        maps, groups = self.numbers(1, 3, 1)[0], 1
        if sliding:
            # CNTK slides along channels only if it pads another axis unevenly, and them not at all.
            sizes, kernel = (*sizes[:-1], 5), (*kernel[:-1], 2)
            attributes = {
                "strides": (*attributes["strides"][:-1], 1),
                "autoPadding": (False, *attributes["autoPadding"][1:-1], True),
            }
        else:
            # CNTK has groups only where Intel's library does the work.
            groups = 2 if rank == 3 and self.dtype == "float32" and self.chance(0.3) else 1
            sizes = (kernel[0] * groups, *sizes[1:])
        if groups > 1:
            kernel = (kernel[0], *(k - 1 + k % 2 for k in kernel[1:]))
            attributes |= {"lowerPad": (0,), "upperPad": (0,), "strides": (1, 1, 1)}
        inputs = [edit.add_constant(self.normal((maps * groups, *kernel))), self.data(edit, sizes)]
        return "Convolution", inputs, attributes | {"groups": groups, "dilation": (1,)}

    def transposed(self, edit):
        rank = self.numbers(2, 4, 1)[0]
        sizes, kernel, attributes = self.geometry(rank, False)
        maps, sizes = self.numbers(1, 3, 1)[0], (kernel[0], *sizes[1:])
        rows = zip(sizes, kernel, *attributes.values(), strict=True)
        counts = [(n - 1 if auto else n + lo + up - k) // s + 1 for n, k, s, auto, lo, up in rows]
        if self.free or self.chance():
            counts = np.maximum(counts, kernel).tolist()
        else:
            attributes["outputShape"] = sizes
        weights = edit.add_constant(self.normal((maps, *kernel)))
        inputs = [weights, self.data(edit, (maps, *counts[1:]))]
        return "Convolution", inputs, attributes | {"transpose": True, "dilation": (1,)}

    def windows(self):
        rank, sliding = self.numbers(2, 4, 1)[0], self.chance(0.25)
        sizes, kernel, lists = self.geometry(rank, sliding)
        if not sliding:
            kernel, lists = kernel[1:], {key: values[1:] for key, values in lists.items()}
        return sizes, kernel, lists

    def pooling(self, edit):
        sizes, kernel, attributes = self.windows()
        average = self.chance()
        gapless = all(np.less_equal(attributes["strides"], kernel))
        padded = any(attributes["autoPadding"] + attributes["lowerPad"] + attributes["upperPad"])
        attributes |= {
            "poolingWindowShape": kernel,
            "poolingType": int(average),
            "includePad": average and self.chance(),
            "ceilOutDim": gapless and not padded and self.chance(0.8),
        }
        return "Pooling", [self.data(edit, sizes)], attributes

    def unpooling(self, edit):
        while len((found := self.windows())[1]) > 3:
            pass
        sizes, kernel, lists = found
        tied = self.data(edit, sizes, lambda leading: self.normal(leading + sizes).round())
        pooled = edit.add_layer(
            "Pooling", inputs=[tied], attributes=lists | {"poolingWindowShape": kernel}
        )
        noise = self.data(edit, sizes)
        other = edit.add_layer(
            "Pooling", inputs=[noise], attributes=lists | {"poolingWindowShape": kernel}
        )
        inputs = [edit.add_layer("Plus", inputs=[pooled, other]), tied]
        return "Unpooling", inputs, lists | {"unpoolingWindowShape": kernel}

    def regions(self, edit):
        def boxes(leading):
            corners = self.random.uniform(0, 24, (*leading, 3, 2, 2))
            return np.sort(corners, -2).reshape(*leading, 3, 4).astype(self.dtype)

        inputs = [self.data(edit, (2, 9, 11)), self.data(edit, (3, 4), boxes, free=False)]
        return "ROIPooling", inputs, {"roiOutputShape": self.numbers(1, 4, 2), "spatialScale": 0.5}

    def normalisation(self, edit):
        shape, spatial = self.numbers(2, 4, self.numbers(1, 3, 1)[0]), self.free or self.chance()
        values = [self.normal(shape[:1] if spatial else shape) for _ in range(4)]
        values[3:] = values[3] ** 2 * 1e-4, np.array(9, self.dtype)
        inputs = [self.data(edit, shape), *map(edit.add_constant, values)]
        attributes = {"spatial": spatial, "epsilon": 1e-6, "useCuDNNEngine": self.chance()}
        return "BatchNormalization", inputs, attributes

    def add(self, kind):
        name = f"{kind}{len(self.outputs)}"
        with self.document.edit("Add") as edit:
            op, inputs, attributes = getattr(self, kind)(edit)
            layer = edit.add_layer(op, name, inputs=inputs, attributes=attributes)
            edit.add_layer("Output", inputs=[layer])
        self.outputs.append(name)

    def add_time(self):
        """Sequences have a time axis only if something looks along it."""
        with self.document.edit("Add") as edit:
            start = edit.add_constant(np.zeros((), self.dtype))
            past = edit.add_layer("PastValue", "past", inputs=[self.data(edit, (2,)), start])
            edit.add_layer("Output", inputs=[past])
        self.outputs.append("past")


KINDS = ["convolution", "transposed", "pooling", "unpooling", "regions", "normalisation"]


@pytest.mark.parametrize(
    ("dtype", "axes", "free", "rounds"),
    [
        ("float32", "batch", False, 12),
        ("float32", "batch", True, 6),
        ("float32", "sequence", False, 3),
        ("float64", "batch", False, 3),
    ],
)
def test_random_geometries_agree_with_cntk(dtype, axes, free, rounds, real_cntk, tmp_path):
    sweep = Sweep(rounds, dtype, axes, free)
    for kind in KINDS * rounds:
        sweep.add(kind)
    if axes == "sequence":
        sweep.add_time()
    assert {item.code for item in sweep.document.diagnostics} <= {"channel-mismatch"}
    sweep.document.save(tmp_path / "sweep.model")
    expected = real_cntk(tmp_path / "sweep.model", sweep.inputs, sweep.outputs)
    actual = sweep.document.run(sweep.inputs)
    tolerance = 1e-4 if dtype == "float32" else 1e-7
    for name in sweep.outputs:
        assert (actual[name].shape, actual[name].dtype) == (expected[name].shape, dtype), name
        np.testing.assert_allclose(actual[name], expected[name], tolerance, tolerance, err_msg=name)


def test_a_value_without_dynamic_axes_is_one_sample():
    """CNTK itself mistakes such a value for a matrix of samples, so it cannot be the judge."""
    batch, single = Sweep(0), Sweep(0, axes="none")
    for kind in KINDS * 3:
        batch.add(kind)
        single.add(kind)
    actual = single.document.run({name: values[0] for name, values in single.inputs.items()})
    for name, expected in batch.document.run(batch.inputs).items():
        np.testing.assert_allclose(actual[name], expected[0], 1e-5, 1e-5, strict=True)
