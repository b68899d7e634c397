"""Writes one set of grey frames in each of the ways that scanners and people store them."""

import gzip
import io
from fractions import Fraction
from functools import partial

import av
import cv2
import imagecodecs
import nibabel
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from echokeyframe.io.writing import cine_header, write_dicom

FPS = 25


def rgb(frames):
    return np.repeat(frames[..., None], 3, -1)


def ybr(frames):
    return np.stack([frames, np.full_like(frames, 128), np.full_like(frames, 128)], -1)


def on_screen(frames):
    """The sector at (60, 70) of a scanner's screen, with a white border, text, a colour bar and a sweeping ECG."""
    screen = np.zeros((len(frames), 400, 480), np.uint8)
    screen[:, 70:326, 60:380] = frames
    screen[:, 90:250, 440:455] = np.linspace(255, 0, 160)[:, None]
    x = np.arange(40, 440)
    trace = np.stack([x, 375 - 25 * np.exp(-((x % 90 - 20) ** 2) / 8)], -1).astype(np.int32)
    for index, picture in enumerate(screen):
        cv2.rectangle(picture, (0, 0), (479, 399), 255, 12)
        cv2.putText(picture, f"DOE, JANE  12:00:{index:02d}", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 1)
        cv2.polylines(picture, [trace[: 7 * index + 2]], False, 255, 2)
    return screen


def dicom(path, frames, pixels=None, syntax=uid.ExplicitVRLittleEndian, encode=None, fragments=1, **attributes):
    """`pixels` turns the grey frames into stored samples. An attribute of None is removed."""
    header = cine_header(frames.shape, FPS)
    stored = pixels(frames) if pixels else frames
    if stored.ndim == 4:
        header.SamplesPerPixel, header.PlanarConfiguration, header.PhotometricInterpretation = 3, 0, "RGB"
    if stored.itemsize == 2:
        header.BitsAllocated, header.BitsStored, header.HighBit = 16, 16, 15
    for keyword, value in attributes.items():
        delattr(header, keyword) if value is None else setattr(header, keyword, value)
    header.PixelData = (
        encapsulate([bytes(encode(frame)) for frame in stored], fragments, fragments == 1)
        if encode
        else stored.tobytes()
    )
    if syntax == uid.RLELossless:
        header.compress(syntax, encoding_plugin="pydicom")
    header.file_meta.TransferSyntaxUID = syntax
    header.save_as(path, enforce_file_format=True)
    return path


def palette(bits, scale):
    """A shuffled palette, so that reading the indices as grey would give noise."""
    order = np.random.default_rng(0).permutation(256)
    table = (order * scale).astype(f"<u{bits // 8}").tobytes()
    attributes = {
        "PhotometricInterpretation": "PALETTE COLOR",
        "pixels": lambda frames: np.argsort(order).astype(np.uint8)[frames],
    }
    for colour in ("Red", "Green", "Blue"):
        attributes |= {
            f"{colour}PaletteColorLookupTableDescriptor": [256, 0, bits],
            f"{colour}PaletteColorLookupTableData": table,
        }
    return attributes


def region(left, top, right, bottom, spatial_format=1, data_type=1):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = spatial_format, data_type
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = (
        left,
        top,
        right,
        bottom,
    )
    return item


def video(
    path,
    frames,
    container="mp4",
    codec="h264",
    pixel_format="yuv420p",
    times_ms=None,
    rotation=0,
    aspect=None,
    audio=False,
    options=None,
):
    with av.open(
        path if isinstance(path, io.BytesIO) else str(path), "w", format=container, options=options or {}
    ) as output:
        track = output.add_stream(
            codec,
            FPS,
            {"deadline": "realtime"} if codec == "libvpx" else {"preset": "veryfast"} if codec == "h264" else {},
        )
        track.height, track.width = frames.shape[1:3]
        track.pix_fmt, track.bit_rate = pixel_format, 3_000_000
        if times_ms is not None:
            track.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            track.set_display_rotation(rotation)
        if aspect:
            track.codec_context.sample_aspect_ratio = aspect
        if audio:
            sound = output.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            output.mux(sound.encode(silence))
        for index, picture in enumerate(frames if frames.ndim == 4 else rgb(frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            if times_ms is not None:
                frame.pts, frame.time_base = int(times_ms[index]), Fraction(1, 1000)
            output.mux(track.encode(frame))
        output.mux(track.encode())
    return path


def movie_dicom(path, frames, syntax, container, codec):
    header = cine_header(frames.shape, FPS)
    header.SamplesPerPixel, header.PlanarConfiguration, header.PhotometricInterpretation = 3, 0, "YBR_PARTIAL_420"
    header.file_meta.TransferSyntaxUID = syntax
    header.PixelData = encapsulate([video(io.BytesIO(), frames, container, codec).getvalue()], has_bot=False)
    header.save_as(path, enforce_file_format=True)


def pages(path, frames, file_format="GIF", duration=1000 // FPS):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, file_format, save_all=True, append_images=rest, duration=duration)
    return path


def folder(path, frames, suffix="png"):
    path.mkdir(parents=True)
    for index, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(path / f"frame{index}.{suffix}", quality=92)
    return path


def nifti(path, frames, compress=True):
    data = nibabel.Nifti1Image(frames.T.astype(np.float32), np.eye(4)).to_bytes()
    path.write_bytes(gzip.compress(data, 1) if compress else data)
    return path


def npy(path, frames):
    with path.open("wb") as file:
        np.save(file, frames)
    return path


def without_preamble(path, frames):
    header = cine_header(frames.shape, FPS)
    header.PixelData = frames.tobytes()
    del header.file_meta
    header.save_as(path, implicit_vr=True)


def _subsampled(frames):
    pairs = frames.reshape(*frames.shape[:2], -1, 2)
    return np.concatenate([pairs, np.full_like(pairs, 128)], -1)


def _unmarked_rgb_jpeg(frame):
    data = bytes(imagecodecs.jpeg8_encode(frame, 95, colorspace="RGB", outcolorspace="RGB", subsampling="444"))
    start = data.index(b"\xff\xee")
    return data[:start] + data[start + 2 + int.from_bytes(data[start + 2 : start + 4]) :]


def _twelve_bits(frames):
    return frames.astype("<u2") * 16


_JPEG = {"syntax": uid.JPEGBaseline8Bit, "encode": partial(imagecodecs.jpeg8_encode, level=95)}
_LOSSLESS = {"syntax": uid.JPEGLosslessSV1, "encode": partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1)}
_JPEG_LS = {"syntax": uid.JPEGLSLossless, "encode": imagecodecs.jpegls_encode}
_JPEG_2000 = {
    "syntax": uid.JPEG2000Lossless,
    "encode": partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True),
}
_DICOMS = {
    "raw": {},
    "implicit": {"syntax": uid.ImplicitVRLittleEndian},
    "deflated": {"syntax": uid.DeflatedExplicitVRLittleEndian},
    "big endian 16-bit": {
        "syntax": uid.ExplicitVRBigEndian,
        "pixels": lambda frames: _twelve_bits(frames).astype(">u2"),
    },
    "12 bits stored": {"pixels": lambda frames: _twelve_bits(frames) | 0x8000, "BitsStored": 12, "HighBit": 11},
    "signed": {"pixels": lambda frames: frames.astype("<i2") * 8 - 1000, "PixelRepresentation": 1},
    "MONOCHROME1": {"pixels": np.invert, "PhotometricInterpretation": "MONOCHROME1"},
    "MONOCHROME1 16-bit": {
        "pixels": lambda frames: 4095 - _twelve_bits(frames),
        "PhotometricInterpretation": "MONOCHROME1",
    },
    "RGB": {"pixels": rgb},
    "RGB planar": {"pixels": lambda frames: rgb(frames).transpose(0, 3, 1, 2), "PlanarConfiguration": 1},
    "YBR_FULL": {"pixels": ybr, "PhotometricInterpretation": "YBR_FULL"},
    "YBR_FULL_422": {"pixels": _subsampled, "PhotometricInterpretation": "YBR_FULL_422"},
    "palette 8-bit": palette(8, 1),
    "palette 16-bit": palette(16, 257),
    "palette 8 in 16": palette(16, 1),
    "RLE": {"syntax": uid.RLELossless},
    "JPEG grey": _JPEG,
    "JPEG fragments": _JPEG | {"fragments": 3},
    "JPEG called RGB": _JPEG | {"pixels": rgb},
    "JPEG truly RGB": _JPEG | {"pixels": rgb, "encode": _unmarked_rgb_jpeg},
    "JPEG lossless": _LOSSLESS,
    "JPEG lossless RGB": _LOSSLESS | {"pixels": rgb},
    "JPEG lossless 12-bit": _LOSSLESS | {"pixels": _twelve_bits, "BitsStored": 12, "HighBit": 11},
    "JPEG-LS": _JPEG_LS,
    "JPEG-LS RGB": _JPEG_LS | {"pixels": rgb},
    "JPEG-LS 16-bit": _JPEG_LS | {"pixels": _twelve_bits},
    "JPEG 2000": _JPEG_2000,
    "JPEG 2000 YBR_RCT": _JPEG_2000 | {"pixels": rgb, "PhotometricInterpretation": "YBR_RCT"},
}
WRITERS = {f"DICOM {name}": partial(dicom, **options) for name, options in _DICOMS.items()} | {
    "DICOM JPEG YBR_FULL_422": partial(write_dicom, fps=FPS),
    "DICOM without preamble": without_preamble,
    "DICOM H.264": partial(movie_dicom, syntax=uid.MPEG4HP41, container="mp4", codec="h264"),
    "DICOM bare H.264": partial(movie_dicom, syntax=uid.MPEG4HP41, container="h264", codec="h264"),
    "DICOM MPEG-2": partial(movie_dicom, syntax=uid.MPEG2MPML, container="mpeg2video", codec="mpeg2video"),
    "MP4": partial(video, options={"movflags": "faststart"}),
    "MP4 with audio": partial(video, audio=True),
    "MP4 10-bit": partial(video, pixel_format="yuv420p10le"),
    "MOV": partial(video, container="mov"),
    "AVI MJPEG": partial(video, container="avi", codec="mjpeg", pixel_format="yuvj422p"),
    "AVI H.264": partial(video, container="avi"),
    "AVI uncompressed": partial(video, container="avi", codec="rawvideo", pixel_format="bgr24"),
    "WMV": partial(video, container="asf", codec="wmv2"),
    "WebM": partial(video, container="webm", codec="libvpx"),
    "GIF": pages,
    "TIFF": partial(pages, file_format="TIFF"),
    "PNG folder": folder,
    "JPEG folder": partial(folder, suffix="JPG"),
    "NIfTI": partial(nifti, compress=False),
    "NIfTI gzip": nifti,
    "npy": npy,
}
