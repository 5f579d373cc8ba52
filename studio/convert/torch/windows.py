"""Rules for convolutions and pooling."""

from dataclasses import dataclass

from studio.convert.torch.node import Node, rule
from studio.convert.torch.program import Unsupported, literal


@dataclass
class _Window:
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    before: list[int]
    after: list[int]
    same: str  # SAME_UPPER or SAME_LOWER, if the padding follows the size

    @property
    def is_even(self) -> bool:
        return not self.same and self.before == self.after

    def pad(self, node: Node, x: str, value: str = "0.0") -> str:
        if self.same:
            spans = [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]
            upper = str(self.same == "SAME_UPPER")
            return node.helper("pad_same", x, literal(spans), literal(self.strides), upper, value)
        pairs = list(zip(self.before, self.after, strict=True))[::-1]
        return f"F.pad({x}, {literal([pad for pair in pairs for pad in pair])}, value={value})"


def _window(node: Node, kernel: object = None) -> _Window:
    sizes = list(node.attr("kernel_shape", kernel))
    if not 1 <= (rank := len(sizes)) <= 3:
        raise Unsupported(f"{rank} spatial axes")
    mode = node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = list(node.attr("pads") or [0] * 2 * rank)
    pads = pads if mode == "NOTSET" else [0] * 2 * rank
    strides, dilations = (list(node.attr(key) or [1] * rank) for key in ("strides", "dilations"))
    return _Window(sizes, strides, dilations, pads[:rank], pads[rank:], mode * ("SAME" in mode))


def _sizes(values: list[int]) -> str:
    return literal(values[0]) if len(set(values)) == 1 else f"({literal(values)[1:-1]})"


def _options(**settings: tuple[list[int], int]) -> str:
    """Keyword arguments for the settings that differ from their defaults."""
    return "".join(
        f", {key}={_sizes(values)}"
        for key, (values, default) in settings.items()
        if set(values) != {default}
    )


@rule("Conv", "ConvTranspose")
def _convolution(node: Node) -> str:
    window, groups = _window(node, node.shape(1)[2:]), node.attr("group", 1)
    x, rank, transposed = node[0], len(window.kernel), node.op == "ConvTranspose"
    crop = ""
    if transposed and window.same:
        raise Unsupported(f"auto_pad = {window.same!r}")
    if transposed and not window.is_even:
        ends = zip(window.before, window.after, strict=True)
        crop = f"[..., {', '.join(f'{literal(a)}:{literal(-b) if b else None}' for a, b in ends)}]"
    elif not window.is_even:
        x = window.pad(node, x)
    options = _options(
        stride=(window.strides, 1),
        padding=(window.before if window.is_even else [0], 0),
        output_padding=(list(node.attr("output_padding") or [0]), 0),
        dilation=(window.dilations, 1),
        groups=([groups], 1),
    )
    if not (own := node.owned(1, 2)):
        function = f"F.conv{'_transpose' * transposed}{rank}d"
        return f"{function}({x}, {node[1]}, {node.optional(2)}{options}){crop}"
    first, second = own[0].values.shape[:2]
    taken, given = (first, second * groups) if transposed else (second * groups, first)
    bias = own[1] if node.has(2) else node.take_bias(given, rank, rank + 2)
    options += "" if bias else ", bias=False"
    construction = f"{node.op}{rank}d({taken}, {given}, {_sizes(window.kernel)}{options})"
    return f"{node.module(construction, weight=own[0], bias=bias)}({x}){crop}"


@rule("MaxPool", "AveragePool")
def _pool(node: Node) -> list[str]:
    window, x, ceil = _window(node), node[0], bool(node.attr("ceil_mode"))
    node.attr("storage_order")  # concerns only the indices
    rank = len(window.kernel)
    small = all(2 * pad <= size for pad, size in zip(window.before, window.kernel, strict=True))
    native = window.is_even and small
    if ceil and not native and not window.same:
        # torch would keep a last window that starts in padding that it does not know of.
        spans = zip(window.after, window.strides, window.kernel, strict=True)
        if any(pad + stride > size for pad, stride, size in spans if pad):
            raise Unsupported("ceil_mode together with this padding")
    options = f"{_sizes(window.kernel)}, stride={_sizes(window.strides)}"
    options += _options(padding=(window.before if native else [0], 0))
    options += ", ceil_mode=True" * (ceil and not window.same)
    if node.op == "MaxPool":
        options += _options(dilation=(window.dilations, 1))
        x = x if native else window.pad(node, x, 'float("-inf")')
        return [f"F.max_pool{rank}d({x}, {options})"]
    if set(window.dilations) != {1}:
        raise Unsupported("dilations")
    pool, counts_pads = f"F.avg_pool{rank}d", bool(node.attr("count_include_pad"))
    if native:
        return [f"{pool}({x}, {options}, count_include_pad={counts_pads})"]
    mean = f"{pool}({window.pad(node, x)}, {options})"
    share = f"{pool}({window.pad(node, f'torch.ones_like({x}[:1, :1])')}, {options})"
    return [mean if counts_pads else f"{mean} / {share}"]


@rule("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node) -> str:
    method = "amax" if node.op == "GlobalMaxPool" else "mean"
    return f"{node[0]}.{method}({list(range(2, len(node.shape())))}, keepdim=True)"
