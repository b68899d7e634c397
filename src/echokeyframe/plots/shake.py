"""Follows a screen that shakes, as one filmed by hand does, so that its text can be seen to stand still."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

Pose = NDArray[np.float64]
"""A 2 x 3 matrix that takes a point on the steadied screen to its place in one frame."""

_MOST_CORNERS = 60
_FEWEST_CORNERS = 6
_TRUSTED_SHARE = 0.3
"""Only the corners that change least are trusted. The others are on tissue, or on an ECG."""
_STEADY_PX = 0.25
_AGREEMENT_PX = 1.0
_PATCH = (15, 15)


def find_poses(frames: Frames, sample: Sequence[int]) -> list[Pose] | None:
    """The pose of every frame, or None if the screen stands still in the frames of `sample`."""
    reference = frames[sample[len(sample) // 2]]
    corners = cv2.goodFeaturesToTrack(
        reference, _MOST_CORNERS, qualityLevel=0.02, minDistance=max(reference.shape) / 50
    )
    if corners is None or len(corners) < _FEWEST_CORNERS:
        return None
    places, mismatches = zip(*(_track(reference, frames[index], corners) for index in sample), strict=True)
    contrast = np.array([cv2.getRectSubPix(reference, _PATCH, corner[0].tolist()).std() for corner in corners])
    likeness = np.argsort(np.median(mismatches, 0) / (contrast + 1))
    trusted = likeness[: max(round(_TRUSTED_SHARE * len(corners)), _FEWEST_CORNERS)]
    travel = np.median(np.linalg.norm(np.array(places) - corners, axis=-1)[:, trusted], axis=(1, 2))
    if np.percentile(travel, 75) < _STEADY_PX:
        return None
    return [_pose(corners[trusted], _track(reference, frame, corners[trusted])[0]) for frame in frames]


def steadied(frames: Frames, poses: Sequence[Pose]) -> Frames:
    """The frames with their shake undone."""
    size, flags = frames.shape[:0:-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.stack(
        [
            cv2.warpAffine(frame, pose, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for frame, pose in zip(frames, poses, strict=True)
        ]
    )


def shaken(mask: NDArray[np.uint8], pose: Pose) -> NDArray[np.uint8]:
    """A mask on the steadied screen, moved to its place in one frame."""
    return cv2.warpAffine(mask, pose, mask.shape[::-1], flags=cv2.INTER_NEAREST)


def _track(reference: Frames, frame: Frames, corners: NDArray) -> tuple[NDArray, NDArray]:
    """Where each corner went, and how unlike itself it looks there."""
    places, is_found, mismatch = cv2.calcOpticalFlowPyrLK(reference, frame, corners, None, winSize=_PATCH)
    return places, np.where(is_found, mismatch, 255)[:, 0]


def _pose(corners: NDArray, places: NDArray) -> Pose:
    pose, agrees = cv2.estimateAffinePartial2D(corners, places, ransacReprojThreshold=_AGREEMENT_PX)
    return pose if pose is not None and 2 * agrees.sum() >= len(corners) else np.eye(2, 3)
