"""What a user does on the page, and what they hand it."""

import io

import nibabel
import numpy as np
import pydicom
from PIL import Image
from playwright.sync_api import expect


def open_start(page, service, model=None):
    page.goto(service.url)
    if model:
        page.get_by_label("Model").select_option(model)


def choose_files(page, paths, button="Choose files"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(paths)


def drop(page, *paths):
    """A drag from the file manager, which unlike a scripted one can carry folders."""
    box = page.get_by_text("Drop scans here").bounding_box()
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
        session.send("Input.dispatchDragEvent", event)


def save(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value


def wait_for_viewer(page):
    expect(page.get_by_label("Crosshair", exact=True)).to_contain_text("mm")


def without_viewer(page):
    """As in a browser with WebGL turned off, which also spares a test the drawing."""
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")


def fits_its_width(page):
    scrolled = "[...document.querySelectorAll('html, main')]"
    return page.evaluate(f"{scrolled}.every((each) => each.scrollWidth <= each.clientWidth)")


def pixels(locator):
    """[row, column, RGB], once pending frames are drawn."""
    locator.evaluate("() => new Promise((done) => requestAnimationFrame(() => done()))")
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)


def noise(shape):
    return np.random.default_rng(0).integers(-1000, 1000, shape, np.int16)


def small_nifti(path, shape=(24, 24, 24), spacing_mm=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(noise(shape), np.diag([*[spacing_mm] * 3, 1])), path)
    return path


def small_series(folder, number, description, slices, study=1, patient=""):
    folder.mkdir(parents=True)
    for index, image in enumerate(noise((slices, 24, 24))):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
        dataset.StudyInstanceUID, dataset.FrameOfReferenceUID = f"2.25.{study}", "2.25.99"
        dataset.PatientID = patient
        dataset.SeriesInstanceUID = f"2.25.{100 + number}"
        dataset.SeriesNumber, dataset.SeriesDescription = number, description
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dataset.ImagePositionPatient = [0, 0, index]
        dataset.PixelSpacing, dataset.SliceThickness = [1, 1], 1
        dataset.RescaleSlope, dataset.RescaleIntercept = 1, 0
        dataset.set_pixel_data(image, "MONOCHROME2", 16)
        dataset.save_as(folder / f"IM{index}", enforce_file_format=True)
