"""Writes an ONNX network as the source of a PyTorch module. Nothing here imports torch."""

from studio.convert.torch.source import TorchExport, to_torch_source
from studio.convert.torch.tracing import SourceWeight

__all__ = ["SourceWeight", "TorchExport", "to_torch_source"]
