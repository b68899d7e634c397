"""Collects pictures while a clip is decoded, and reads their ECG."""

from echokeyframe.clip import ClipInfo, Frames


class TraceReader:
    def __init__(self, n_frames: int | None = None) -> None:
        self._n_frames = n_frames

    def wants(self, index: int) -> bool:
        return index % 4 == 0

    def add(self, index: int, picture: Frames) -> None:
        pass

    def r_wave_frames(self, clip: ClipInfo) -> tuple[int, ...] | None:
        return None
