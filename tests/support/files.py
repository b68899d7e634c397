"""Writes one set of grey frames in each of the ways that scanners and people store them."""

import gzip
import io
import zlib
from fractions import Fraction
from functools import cache, partial

import av
import cv2
import imagecodecs
import nibabel
import nrrd
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from echokeyframe.io import example_path, read_pictures
from echokeyframe.io.writing import cine_header, write_dicom

FPS = 25


@cache
def real_frames():
    """The sector of the example A4C, (30, 96, 112).

    The full range and a black corner, as on a scanner's screen, let deeper formats scale back to the same greys.
    """
    pictures = [picture[18:210, 58:282, 1] for _, picture in read_pictures(example_path())]
    frames = np.stack([cv2.resize(picture, (112, 96), interpolation=cv2.INTER_AREA) for picture in pictures])
    frames = (frames * (255 / frames.max())).round().astype(np.uint8)
    frames[:, :8, :8] = 0
    frames.flags.writeable = False
    return frames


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


def raw_dicom(path, shape, data, syntax=uid.ExplicitVRLittleEndian, vr="OB", **attributes):
    """A header for `shape` over any bytes, with an element after them. A list of fragments is encapsulated."""
    header = cine_header(shape, FPS)
    if attributes.get("PhotometricInterpretation", "MONO")[:3] in ("RGB", "YBR"):
        header.SamplesPerPixel, header.PlanarConfiguration = 3, 0
    for keyword, value in attributes.items():
        delattr(header, keyword) if value is None else setattr(header, keyword, value)
    # pydicom refuses to write pixels that belie their syntax, so the true one is put in afterwards.
    stand_in = uid.ExplicitVRBigEndian if syntax == uid.ExplicitVRBigEndian else uid.ExplicitVRLittleEndian
    header.file_meta.TransferSyntaxUID = stand_in
    header.add_new("PixelData", vr, encapsulate(data) if isinstance(data, list) else data + bytes(len(data) % 2))
    header["PixelData"].is_undefined_length = isinstance(data, list)
    header.DataSetTrailingPadding = bytes(64)
    header.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    old, new = (text.encode() + bytes(len(text) % 2) for text in (stand_in, syntax))
    path.write_bytes(buffer.getvalue().replace(bytes([len(old), 0]) + old, bytes([len(new), 0]) + new, 1))
    return path


def dicom_series(folder, frames, prefix="IM", series="1.2.3", first=1, start_s=0.0, step_s=1 / FPS, **attributes):
    """One file a frame, named out of order. With no `step_s`, the files have no times."""
    folder.mkdir(exist_ok=True)
    paths = []
    for index, frame in enumerate(frames):
        own = {"NumberOfFrames": None, "FrameTime": None, "SeriesInstanceUID": series, "InstanceNumber": first + index}
        if step_s is not None:
            minutes, seconds = divmod(start_s + index * step_s, 60)
            own["ContentTime"] = f"09{minutes:02.0f}{seconds:06.3f}"
        paths.append(dicom(folder / f"{prefix}{str(first + index)[::-1]}", frame[None], **own | attributes))
    return paths


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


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


def region(left, top, right, bottom, spatial_format=1, data_type=1, deltas_cm=None):
    made = item(RegionSpatialFormat=spatial_format, RegionDataType=data_type)
    made.RegionLocationMinX0, made.RegionLocationMinY0 = left, top
    made.RegionLocationMaxX1, made.RegionLocationMaxY1 = right, bottom
    if deltas_cm:
        made.PhysicalUnitsXDirection = made.PhysicalUnitsYDirection = 3
        made.PhysicalDeltaX, made.PhysicalDeltaY = deltas_cm
    return made


def video(
    path,
    frames,
    container="mp4",
    codec="h264",
    pixel_format="yuv420p",
    times_ms=None,
    rotation=0,
    mirror=False,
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
        if rotation or mirror:
            track.set_display_rotation(rotation, hflip=mirror)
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


def bottom_up_avi(path, frames, pixel_format):
    """Uncompressed, with the last row first, as Windows writes it."""
    return video(path, frames[:, ::-1], "avi", "rawvideo", pixel_format, options={"flipped_raw_rgb": "1"})


def movie_dicom(path, frames, syntax, container, codec, **attributes):
    movie = video(io.BytesIO(), frames, container, codec).getvalue()
    attributes |= {"PhotometricInterpretation": "YBR_PARTIAL_420"}
    return dicom(path, frames, lambda frames: rgb(frames[:1]), syntax, lambda _: movie, **attributes)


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


def nifti_of(path, values, step=None, unit="sec"):
    image = nibabel.Nifti1Image(values, np.eye(4))
    if step:
        image.header.set_zooms((0.3, 0.3, 1, step))
        image.header.set_xyzt_units("mm", unit)
    path.write_bytes(image.to_bytes())
    return path


def metaimage(path, frames, pixels=np.asarray, compress=False, data_file="LOCAL", **fields):
    stored = pixels(frames)
    data = zlib.compress(stored.tobytes(), 1) if compress else stored.tobytes()
    header = {
        "ObjectType": "Image",
        "DimSize": " ".join(map(str, frames.shape[::-1])),
        "ElementType": "MET_USHORT" if stored.itemsize == 2 else "MET_UCHAR",
        "ElementNumberOfChannels": stored.size // frames.size,
        "CompressedData": compress,
    }
    lines = [f"{key} = {value}\n" for key, value in (header | fields | {"ElementDataFile": data_file}).items()]
    path.write_bytes("".join(lines).encode() + (data if data_file == "LOCAL" else b""))
    if data_file != "LOCAL":
        (path.parent / data_file).write_bytes(data)
    return path


def nrrd_file(path, frames, arrange=np.transpose, **header):
    """`arrange` gives the axes fastest first."""
    with path.open("wb") as file:
        nrrd.write(file, arrange(frames), header, compression_level=1)
    return path


def npz(path, frames, save=np.savez):
    with path.open("wb") as file:
        save(file, masks=frames > 99, video=frames, fps=FPS)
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


def subsampled(frames):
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
    "YBR_FULL_422": {"pixels": subsampled, "PhotometricInterpretation": "YBR_FULL_422"},
    "palette 8-bit": palette(8, 1),
    "palette 16-bit": palette(16, 257),
    "palette 8 in 16": palette(16, 1),
    "RLE": {"syntax": uid.RLELossless},
    "RLE RGB": {"syntax": uid.RLELossless, "pixels": rgb},
    "RLE 16-bit": {"syntax": uid.RLELossless, "pixels": _twelve_bits},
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
    "JPEG 2000 signed": _JPEG_2000
    | {"pixels": lambda frames: frames.astype("<i2") * 8 - 1000, "PixelRepresentation": 1},
    "JPEG 2000 YBR_RCT": _JPEG_2000 | {"pixels": rgb, "PhotometricInterpretation": "YBR_RCT"},
}
WRITERS = {f"DICOM {name}": partial(dicom, **options) for name, options in _DICOMS.items()} | {
    "DICOM JPEG YBR_FULL_422": partial(write_dicom, fps=FPS),
    "DICOM without preamble": without_preamble,
    "DICOM H.264": partial(movie_dicom, syntax=uid.MPEG4HP41, container="mp4", codec="h264"),
    "DICOM bare H.264": partial(movie_dicom, syntax=uid.MPEG4HP41, container="h264", codec="h264"),
    "DICOM MPEG-2": partial(movie_dicom, syntax=uid.MPEG2MPML, container="mpeg2video", codec="mpeg2video"),
    "DICOM JPEG XL": lambda path, frames: raw_dicom(
        path,
        frames.shape,
        [imagecodecs.jpegxl_encode(frame, lossless=True, effort=1) for frame in frames],
        "1.2.840.10008.1.2.4.110",
    ),
    "MP4": partial(video, options={"movflags": "faststart"}),
    "MP4 with audio": partial(video, audio=True),
    "MP4 10-bit": partial(video, pixel_format="yuv420p10le"),
    "MOV": partial(video, container="mov"),
    "AVI MJPEG": partial(video, container="avi", codec="mjpeg", pixel_format="yuvj422p"),
    "AVI H.264": partial(video, container="avi"),
    "AVI uncompressed": partial(video, container="avi", codec="rawvideo", pixel_format="bgr24"),
    "AVI bottom-up 24-bit": partial(bottom_up_avi, pixel_format="bgr24"),
    "AVI bottom-up 32-bit": partial(bottom_up_avi, pixel_format="bgra"),
    "transport stream": partial(video, container="mpegts"),
    "M2TS": partial(video, container="mpegts", options={"mpegts_m2ts_mode": "1"}),
    "bare MPEG-2": partial(video, container="mpeg2video", codec="mpeg2video"),
    "bare H.264": partial(video, container="h264"),
    "WMV": partial(video, container="asf", codec="wmv2"),
    "WebM": partial(video, container="webm", codec="libvpx"),
    "GIF": pages,
    "TIFF": partial(pages, file_format="TIFF"),
    "PNG folder": folder,
    "JPEG folder": partial(folder, suffix="JPG"),
    "NIfTI": partial(nifti, compress=False),
    "NIfTI gzip": nifti,
    "NIfTI colour vector": lambda path, frames: nifti_of(path, rgb(frames).transpose(2, 1, 0, 3)[:, :, None]),
    "NIfTI RGB24": lambda path, frames: nifti_of(path, rgb(frames).view([(c, "u1") for c in "RGB"])[..., 0].T),
    "MetaImage": metaimage,
    "MetaImage compressed colour": partial(metaimage, pixels=rgb, compress=True),
    "MetaImage big endian": partial(
        metaimage, pixels=lambda frames: _twelve_bits(frames).astype(">u2"), ElementByteOrderMSB="true"
    ),
    "NRRD": partial(nrrd_file, encoding="raw"),
    "NRRD time first": partial(
        nrrd_file, arrange=lambda frames: frames.transpose(0, 2, 1)[..., None], kinds=["list", *["domain"] * 3]
    ),
    "NRRD colour": partial(
        nrrd_file, arrange=lambda frames: rgb(frames).T, kinds=["RGB-color", "space", "space", "time"]
    ),
    "npy": npy,
    "npy Fortran order": lambda path, frames: npy(path, np.asfortranarray(frames)),
    "npy channels first": lambda path, frames: npy(path, np.stack([frames] * 3)),
    "npz": npz,
    "npz compressed": partial(npz, save=np.savez_compressed),
}
