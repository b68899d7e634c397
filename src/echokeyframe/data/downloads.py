"""Finds a public data set's files in its download."""

from pathlib import Path

from echokeyframe.errors import EchoKeyframeError


def find_below(root: Path, pattern: str, expected: str) -> list[Path]:
    """Matches in a download's folder, which is often nested once or twice."""
    for depth in range(4):
        if matches := sorted(root.glob("*/" * depth + pattern)):
            return matches
    found = ", ".join(sorted(path.name for path in root.glob("*"))[:6]) or "nothing"
    raise EchoKeyframeError(f"{root}: expected {expected}, and found {found}.")
