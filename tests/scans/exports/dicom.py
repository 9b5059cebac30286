"""The anatomy as a DICOM series, with traits that combine freely."""

import io
from dataclasses import dataclass, replace

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.encoders import RLELosslessEncoder

from tests.scans.exports.anatomy import directions, hu_at, pick

PATIENT_NAME, PATIENT_ID = "Quixote^Dulcinea", "MRN-90210"
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
COMPRESSED = (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)


@dataclass(frozen=True)
class Series:
    orientation: tuple = (1, 0, 0, 0, 1, 0)
    origin_mm: tuple = (-5, -8, -10)
    shape: tuple = (10, 12)
    spacing_mm: tuple = (0.8, 1.1)
    gaps_mm: tuple = (2, 2, 2, 2, 2)
    drift: tuple = (0, 0)  # mm along a row and down a column, for each mm along the normal
    syntax: uid.UID = uid.ExplicitVRLittleEndian
    signed: bool = True
    bits: int = 16
    varying_rescale: bool = False
    enhanced: bool = False
    preamble: bool = True
    number: int = 3
    description: str = "Arterial"
    blank_uids: bool = False

    @property
    def axes(self):
        row, column = np.reshape(self.orientation, (2, 3))
        return np.array([row, column, np.cross(row, column)])

    @property
    def positions_mm(self):
        return self.origin_mm + np.outer(
            np.cumsum([0, *self.gaps_mm]), [*self.drift, 1] @ self.axes
        )

    @property
    def hu(self):
        y, x = np.indices(self.shape) * np.reshape(self.spacing_mm, (2, 1, 1))
        in_plane = x[..., None] * self.axes[0] + y[..., None] * self.axes[1]
        return hu_at(self.positions_mm[:, None, None] + in_plane).round().astype(int)


def random_series(rng):
    gap = rng.uniform(0.6, 2)
    series = Series(
        orientation=tuple(directions(rng)[:2].flat),
        origin_mm=tuple(rng.uniform(-15, 15, 3)),
        shape=tuple(rng.integers(12, 18, 2).tolist()),
        spacing_mm=tuple(rng.uniform(0.7, 1.4, 2)),
        gaps_mm=pick(rng, (gap,) * rng.integers(2, 7), (gap,) * 3 + (gap * 2.3,) * 3),
        drift=pick(rng, (0, 0), (0, rng.uniform(0.15, 0.4)), (-0.1, -0.25)),
        syntax=pick(rng, *PLAIN, *COMPRESSED, uid.DeflatedExplicitVRLittleEndian),
        signed=bool(rng.integers(2)),
        bits=pick(rng, 14, 16),
        varying_rescale=rng.random() < 0.3,
        enhanced=rng.random() < 0.3,
        blank_uids=rng.random() < 0.2,
    )
    return replace(series, preamble=series.syntax not in PLAIN or rng.random() < 0.6)


def datasets(series, hu=None):
    """One for each slice, or one for all if the series is enhanced."""
    hu = series.hu if hu is None else hu
    count = len(hu)
    rescales = [
        (0.5, -1100 - z) if series.varying_rescale and z % 2 else (1, -1024) for z in range(count)
    ]
    if series.signed and not series.varying_rescale:
        rescales = [(1, 0)] * count
    stored = np.array([(plane - b) / a for plane, (a, b) in zip(hu, rescales, strict=True)])
    frames = [_frame_groups(*both) for both in zip(series.positions_mm, rescales, strict=True)]
    shared = {
        "PlaneOrientationSequence": item(ImageOrientationPatient=_decimals(series.orientation)),
        "PixelMeasuresSequence": item(PixelSpacing=_decimals(series.spacing_mm), SliceThickness=5),
    }
    if series.enhanced:
        image = _image(series, 0, stored[::-1])
        image.NumberOfFrames = count
        image.SharedFunctionalGroupsSequence = [_nest(shared)]
        image.PerFrameFunctionalGroupsSequence = [_nest(groups) for groups in frames[::-1]]
        return [image]
    images = [_image(series, z, stored[z : z + 1]) for z in range(count)]
    for image, groups in zip(images, frames, strict=True):
        for group in (shared | groups).values():
            image.update(group)
    return images


def encode(image, preamble=True):
    syntax, buffer = image.file_meta.TransferSyntaxUID, io.BytesIO()
    if preamble:
        image.preamble = bytes(128)
        image.file_meta.FileMetaInformationGroupLength = 0
        image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    dcmwrite(
        buffer,
        image if preamble else Dataset(image),
        implicit_vr=syntax.is_implicit_VR,
        little_endian=syntax.is_little_endian,
    )
    return buffer.getvalue()


def series_files(series, hu=None, **changes):
    """Names to contents. `changes` are set on every image."""
    images = datasets(series, hu)
    for image in images:
        image.update(changes)
    return {
        f"S{series.number}/I{index}": encode(image, series.preamble)
        for index, image in enumerate(images)
    }


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def _nest(groups):
    return item(**{keyword: [group] for keyword, group in groups.items()})


def _decimals(values):
    return [f"{value:.6f}" for value in values]


def _frame_groups(position_mm, rescale):
    slope, intercept = rescale
    return {
        "PlanePositionSequence": item(ImagePositionPatient=_decimals(position_mm)),
        "PixelValueTransformationSequence": item(RescaleSlope=slope, RescaleIntercept=intercept),
    }


def _image(series, index, stored):
    image = item(
        SOPClassUID=uid.EnhancedCTImageStorage if series.enhanced else uid.CTImageStorage,
        SOPInstanceUID="" if series.blank_uids else f"2.25.{series.number}.{index}",
        SeriesInstanceUID="" if series.blank_uids else f"2.25.{series.number}",
        SeriesNumber=series.number,
        SeriesDescription=series.description,
        InstanceNumber=index * 7 % 5,
        Modality="CT",
        PatientName=PATIENT_NAME,
        PatientID=PATIENT_ID,
        Rows=series.shape[0],
        Columns=series.shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=series.bits,
        HighBit=series.bits - 1,
        PixelRepresentation=int(series.signed),
    )
    image.file_meta = FileMetaDataset(item(TransferSyntaxUID=series.syntax))
    values = stored.astype(int).astype(np.int16 if series.signed else np.uint16)
    if series.syntax.is_compressed:
        fragments = 2 if len(values) == 1 and series.syntax != uid.RLELossless else 1
        frames = [_compress(series, frame) for frame in values]
        image.add_new("PixelData", "OB", encapsulate(frames, fragments, has_bot=not series.signed))
        image["PixelData"].is_undefined_length = True
    else:
        order = "<" if series.syntax.is_little_endian else ">"
        image.add_new("PixelData", "OW", _cells(series, values).astype(f"{order}u2").tobytes())
    return image


def _cells(series, values):
    """Negative values are left without their sign in the unused bits."""
    return values.view(np.uint16) & (2**series.bits - 1)


def _compress(series, values):
    cells = _cells(series, values)
    if series.syntax == uid.JPEGLosslessSV1:
        return bytes(imagecodecs.jpeg8_encode(cells, lossless=True, bitspersample=series.bits))
    if series.syntax == uid.JPEGLSLossless:
        return bytes(imagecodecs.jpegls_encode(cells))
    if series.syntax == uid.JPEG2000Lossless:
        options = {"codecformat": "j2k", "reversible": True, "bitspersample": series.bits}
        return bytes(imagecodecs.jpeg2k_encode(values, 0, **options))
    return RLELosslessEncoder.encode(
        cells,
        rows=series.shape[0],
        columns=series.shape[1],
        samples_per_pixel=1,
        bits_allocated=16,
        bits_stored=16,
        pixel_representation=0,
        photometric_interpretation="MONOCHROME2",
        number_of_frames=1,
    )
