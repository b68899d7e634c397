"""Counts how far an archive's EDs agree with its ECGs."""

from dataclasses import dataclass

from echokeyframe.ecg import agreement
from echokeyframe.result import Result


@dataclass
class EcgAudit:
    """How the EDs from the picture sit with the R waves, which are an independent record of them."""

    clips: int = 0
    with_ecg: int = 0
    eds: int = 0
    """Those that the ECG can judge."""
    agreeing_eds: int = 0
    missed_r_waves: int = 0
    swapped_clips: int = 0
    """Clips with an ES on an R wave."""

    def add(self, result: Result) -> None:
        if result["status"] not in ("ok", "no_heartbeat"):
            return
        self.clips += 1
        if found := agreement(result):
            self.with_ecg += 1
            self.eds += len(found.pairs) + len(found.lone_eds)
            self.agreeing_eds += len(found.pairs)
            self.missed_r_waves += len(found.lone_r_waves)
            self.swapped_clips += bool(found.es_on_r_waves)

    def __str__(self) -> str:
        readable = f"ECG: readable in {self.with_ecg} of {self.clips} clips"
        if not self.with_ecg:
            return f"{readable}."
        share = f" ({self.agreeing_eds / self.eds:.0%})" if self.eds else ""
        return (
            f"{readable}; {self.agreeing_eds} of their {self.eds} EDs agree with it{share}; "
            f"R waves with no ED: {self.missed_r_waves}."
        )
