"""From a results table to frames, single beats and DICOM objects. Nothing here imports torch."""

from echokeyframe.export.runner import ExportSummary, export_results

__all__ = ["ExportSummary", "export_results"]
