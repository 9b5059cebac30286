"""Files as they arrive: in folders, archives or an upload, among junk."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from dataclasses import replace

from model.scans.scan import ScanFile
from tests.scans.exports.anatomy import pick
from tests.scans.exports.dicom import Series, series_files


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def junk(rng):
    """Some of what a patient disc or a Mac leaves beside a scan."""
    scout = replace(Series(), number=91, description="Topogram")
    everything = [
        {
            "__MACOSX/._scan.nii": b"\0\5\x16\7\0\2\0\0Mac OS X" + bytes(200),
            ".DS_Store": b"\0\0\0\1Bud1",
        },
        {"viewer/run.exe": b"MZ" + rng.bytes(2000), "autorun.inf": b"", "说明.txt": b"Read me"},
        {"viewer/lib.jar": zipped({"META-INF/MANIFEST.MF": b"", "a.class": b"\xca\xfe"})},
        series_files(scout, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        series_files(replace(scout, number=92), ImagePositionPatient=None),
        series_files(replace(scout, number=93, gaps_mm=(0, 0, 0))),  # bolus tracking
        series_files(replace(scout, number=95), ImageOrientationPatient=[1, 0, 0, 1, 0, 0]),
        series_files(replace(scout, number=94, enhanced=True), Modality="SEG"),
    ]
    return {name: data for part in everything if rng.random() < 0.3 for name, data in part.items()}


def pack(rng, files):
    """Shuffled, and inside none, one or two archives."""
    files = {name: files[name] for name in rng.permutation(list(files)).tolist()}
    for _ in range(rng.integers(3)):
        if rng.integers(2):
            archive = zipped(files, pick(rng, 0, 8, 8, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA))
        else:
            compress = pick(
                rng, bytes, _gzip, bz2.compress, lambda tar: lzma.compress(tar, preset=0)
            )
            archive = compress(tarred(files))
        files = {pick(rng, "export.zip", "in/a folder/study.tgz", "download"): archive}
    return files


def as_folder(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return [folder]


def as_upload(files, folder):
    """Stored under numbers, as the service stores them."""
    as_folder({str(index): data for index, data in enumerate(files.values())}, folder)
    return [ScanFile(folder / str(index), name) for index, name in enumerate(files)]


def deliver(rng, files, folder):
    return pick(rng, as_folder, as_upload)(pack(rng, files), folder)


def _gzip(data):
    return gzip.compress(data, mtime=0)
