"""Input past a limit is refused, and no name in it leads outside it."""

import gzip
import io
import struct
import tarfile
import tempfile
import zlib
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from model.errors import Refused
from model.scans import limits
from model.scans.files.sources import open_sources
from model.scans.limits import TooLarge
from model.scans.read import read_scan
from tests.scans.exports.dicom import Series, series_files
from tests.scans.exports.packing import as_folder, tarred, zipped

NIFTI = nibabel.Nifti1Image(np.ones((4, 5, 6), np.int16), np.eye(4)).to_bytes()
MHD = (
    "ObjectType = Image\nNDims = 3\nAnatomicalOrientation = RAI\nElementSpacing = 1 1 1\n"
    "DimSize = {}\nElementType = MET_UCHAR\nElementDataFile = {}\n"
)
NHDR = (
    "NRRD0004\ntype: uint8\ndimension: 3\nspace: LPS\nsizes: {}\n"
    "space directions: (1,0,0) (0,1,0) (0,0,1)\nencoding: raw\ndata file: {}\n"
)


def test_a_header_that_claims_too_many_voxels_is_refused(read):
    nifti = NIFTI[:42] + struct.pack("<3h", 30_000, 30_000, 30_000) + NIFTI[48:]
    headers = [text.format("2000 2000 2000", "a.raw").encode() for text in (MHD, NHDR)]
    for header in (nifti, gzip.compress(nifti), *headers):
        with pytest.raises(TooLarge, match="voxels"):
            read({"scan": header, "a.raw": bytes(8)})
    with pytest.raises(TooLarge, match="voxels"):
        read(series_files(Series(), Rows=65_000, Columns=65_000))


def test_a_series_that_would_resample_to_too_many_voxels_is_refused(read):
    with pytest.raises(TooLarge, match="resampled"):
        read(series_files(Series(drift=(3000, 3000)), np.zeros((6, 10, 12))))


def test_the_sizes_that_an_archive_declares_are_refused_unread(read):
    member = tarfile.TarInfo("scan.nii")
    member.size = limits.MAX_UNPACKED_BYTES + 1
    archive = zipped(dict.fromkeys("abc", b"x"))
    claimed = archive.replace(struct.pack("<II", 3, 1), struct.pack("<II", 3, 2**32 - 2))
    for content in (gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(2048)), claimed):
        with pytest.raises(TooLarge, match="unpacks"):
            read({"archive": content})


def test_streams_of_unknown_length_stop_at_the_limit(read, monkeypatch):
    plain = series_files(Series())
    deflated = series_files(replace(Series(), syntax=uid.DeflatedExplicitVRLittleEndian))
    gzipped = {name: gzip.compress(data) for name, data in plain.items()}
    for files in (deflated, gzipped):
        assert np.array_equal(read(files).volume.voxels, Series().hu)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 3000)
    for files in (deflated, gzipped):
        with pytest.raises(TooLarge, match="unpacks"):
            read(files)


def test_files_are_counted_across_archives(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 10)
    six = dict.fromkeys("abcdef", b"")
    for files in (
        {"a": zipped(six), "b": tarred(six)},
        {"a": zipped(dict.fromkeys("abcdefghijk", b""))},
    ):
        with pytest.raises(TooLarge, match="more files"):
            read(files)


def test_too_many_scans_to_list_are_refused(read):
    with pytest.raises(TooLarge, match="501 scans"):
        read({"cohort.zip": zipped({f"{case}.nii": NIFTI for case in range(501)})})


@pytest.mark.parametrize("wrap", [zipped, tarred])
def test_nesting_is_read_up_to_the_limit(read, wrap):
    content = NIFTI
    for _ in range(limits.MAX_ARCHIVE_DEPTH):
        content = wrap({"inner": content})
    assert read({"outer": content}).volume.voxels.shape == (6, 5, 4)
    with pytest.raises(TooLarge, match="nested"):
        read({"outer": wrap({"inner": content})})


@pytest.mark.parametrize("header", [MHD, NHDR])
def test_a_header_reaches_only_what_came_with_it(read, tmp_path, header):
    as_folder({"outside.raw": bytes(range(8)), "in/beside.raw": bytes(range(8))}, tmp_path)
    for reference in ("../outside.raw", "..\\outside.raw", tmp_path / "outside.raw"):
        text = header.format("2 2 2", reference).encode()
        (tmp_path / "in/scan").write_bytes(text)
        for sources in ([tmp_path / "in/scan"], [tmp_path / "in"]):
            with pytest.raises(Refused, match="data file is missing"):
                read_scan(sources)
        for files in ({"scan": text}, {"scan.zip": zipped({"scan": text})}):
            with pytest.raises(Refused, match="data file is missing"):
                read(files)
    (tmp_path / "in/scan").write_text(header.format("2 2 2", "beside.raw"))
    assert read_scan([tmp_path / "in/scan"]).volume.voxels.sum() == 28


def test_links_in_a_tar_are_not_followed(read, tmp_path):
    sitk.WriteImage(sitk.Image(3, 3, 3, sitk.sitkInt16), tmp_path / "outside.nii")
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        link = tarfile.TarInfo("scan.nii")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.nii")
        archive.addfile(link)
    with pytest.raises(Refused, match="no files"):
        read({"scan.tar": buffer.getvalue()})


@pytest.mark.parametrize("wrap", [zipped, tarred])
def test_unpacking_makes_no_named_file(tmp_path, monkeypatch, wrap):
    as_folder({"a": wrap({"../../up.nii": NIFTI, str(tmp_path / "root.nii"): NIFTI})}, tmp_path)
    (tmp_path / "deep/temporary").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "deep/temporary"))
    before = set(tmp_path.rglob("*"))
    with open_sources([tmp_path / "a"]) as entries:
        assert [entry.open().read() for entry in entries] == [NIFTI, NIFTI]
        assert set(tmp_path.rglob("*")) == before
    with pytest.raises(ValueError, match="closed file"):
        entries[0].open().read()


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    (tmp_path / "scan.nii").write_bytes(NIFTI)
    (tmp_path / "again").symlink_to(tmp_path)
    assert read_scan([tmp_path]).warnings == ()


def test_a_zip_that_claims_too_many_files_is_refused_before_its_index_is_read(read):
    archive = zipped({"scan.nii": NIFTI})
    with pytest.raises(TooLarge, match="more files"):
        read({"archive": archive[:-12] + struct.pack("<H", 65_000) + archive[-10:]})


def test_a_tar_header_that_claims_a_huge_name_is_refused_unread(read):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**32
    with pytest.raises(Refused, match="is damaged"):
        read({"archive": header.tobuf(tarfile.GNU_FORMAT) + tarred({"scan.nii": NIFTI})})


def test_a_zip_member_with_a_wrong_checksum_is_refused(read):
    checksum = struct.pack("<I", zlib.crc32(NIFTI))
    with pytest.raises(Refused, match="is damaged"):
        read({"archive": zipped({"scan.nii": NIFTI}).replace(checksum, bytes(4))})
