"""Speed and memory, each as a ratio to a baseline that is measured in the same run."""

from echokeyframe.benchmark.suites import Measurement, run_suite

__all__ = ["Measurement", "run_suite"]
