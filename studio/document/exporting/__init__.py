"""Writes a model in a chosen format, and reports what was checked about the result."""

from studio.document.exporting.request import ExportReport
from studio.document.exporting.targets import ExportTarget, export_snapshot, export_targets

__all__ = ["ExportReport", "ExportTarget", "export_snapshot", "export_targets"]
