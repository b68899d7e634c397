"""R waves from an ECG that is burned into the picture, and their agreement with the EDs. It needs no torch."""

from echokeyframe.ecg.agreement import Agreement, agreement, cross_check
from echokeyframe.ecg.reader import TraceReader

__all__ = ["Agreement", "TraceReader", "agreement", "cross_check"]
