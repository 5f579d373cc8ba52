"""ONNX Runtime's execution providers, by their names without the common ending."""

from collections.abc import Sequence

from studio.errors import StudioError

CPU = "CPU"
ENDING = "ExecutionProvider"
_REMOTE = ("Azure",)  # these send tensors over the network


def local_providers(available: Sequence[str]) -> list[str]:
    """Of ONNX Runtime's list, those that compute on this machine, the CPU first."""
    names = (name.removesuffix(ENDING) for name in available)
    return [CPU, *(name for name in names if name not in (CPU, *_REMOTE))]


def find_provider(name: str, offered: Sequence[str]) -> str:
    for provider in offered:
        if name.lower() in (provider.lower(), (provider + ENDING).lower()):
            return provider
    raise StudioError(f"The provider {name!r} is not available. Choose from {', '.join(offered)}.")
