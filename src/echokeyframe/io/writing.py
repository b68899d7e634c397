"""Writes cines as H.264 video or as DICOM. Libraries are imported on use, since most commands only read."""

import io
import os
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
from PIL import Image

from echokeyframe.clip import Frames
from echokeyframe.io.discovery import OUR_MARK

if TYPE_CHECKING:
    from pydicom import Dataset


def write_video(
    path: str | os.PathLike, pictures: Iterable[Frames], fps: float, preset: str = "veryfast", marked: bool = False
) -> None:
    """Grey or RGB pictures, as an MP4 that browsers play. An odd last row or column is dropped.

    A `marked` video is known as our own output, and `find_clips` passes over it.
    """
    import av

    # FFmpeg would take the start of a relative path with a colon in it for a protocol.
    with av.open(os.path.abspath(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        track = container.add_stream("h264", Fraction(fps).limit_denominator(1001), {"crf": "18", "preset": preset})
        if marked:
            # Unlike a comment, the handler's name comes before the index of frames, however long that is.
            track.metadata["handler_name"] = OUR_MARK
        for index, picture in enumerate(pictures):
            picture = picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
            if index == 0:
                track.height, track.width = picture.shape[:2]
            colour = picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
            planes: Any = cv2.cvtColor(colour, cv2.COLOR_RGB2YUV_I420)
            container.mux(track.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(track.encode())


def cine_header(shape: tuple[int, ...], fps: float) -> "Dataset":
    """An ultrasound multi-frame header for (T, H, W) bytes, with no patient and no pixel data."""
    from pydicom import Dataset, FileMetaDataset, uid
    from pydicom.tag import Tag
    from pydicom.valuerep import DSfloat

    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    header.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    header.SOPInstanceUID, header.StudyInstanceUID, header.SeriesInstanceUID = (uid.generate_uid() for _ in range(3))
    header.Modality, header.ImageType = "US", ["DERIVED", "SECONDARY"]
    header.PatientName = header.PatientID = ""
    header.NumberOfFrames, header.Rows, header.Columns = shape[:3]
    header.FrameIncrementPointer, header.FrameTime = Tag("FrameTime"), DSfloat(1000 / fps, auto_format=True)
    header.SamplesPerPixel, header.PhotometricInterpretation = 1, "MONOCHROME2"
    header.BitsAllocated, header.BitsStored, header.HighBit, header.PixelRepresentation = 8, 8, 7, 0
    return header


def _colour_jpeg(frame: Frames) -> bytes:
    Image.fromarray(frame).convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=90, subsampling="4:2:2")
    return buffer.getvalue()


def write_dicom(path: str | os.PathLike, frames: Frames, fps: float, encoding: str = "jpeg", repeats: int = 1) -> None:
    """Grey frames, played `repeats` times. The default, colour JPEG, is how most scanners store a loop."""
    import imagecodecs
    from pydicom import uid
    from pydicom.encaps import encapsulate

    encodings: dict[str, tuple[uid.UID, Callable[[Frames], Any]]] = {
        "jpeg": (uid.JPEGBaseline8Bit, _colour_jpeg),
        "jpeg-ls": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        "jpeg2000": (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True)),
        "raw": (uid.ExplicitVRLittleEndian, lambda frame: frame.tobytes()),
    }
    syntax, encode = encodings[encoding]
    encoded = [bytes(encode(frame)) for frame in frames] * repeats
    header = cine_header((len(encoded), *frames.shape[1:]), fps)
    header.file_meta.TransferSyntaxUID = syntax
    if encoding == "jpeg":
        header.SamplesPerPixel, header.PhotometricInterpretation, header.PlanarConfiguration = 3, "YBR_FULL_422", 0
        header.LossyImageCompression = "01"
    header.PixelData = encapsulate(encoded) if syntax.is_encapsulated else b"".join(encoded)
    header.save_as(os.fspath(path), enforce_file_format=True)
