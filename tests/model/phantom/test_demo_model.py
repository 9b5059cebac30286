from model import Segmenter
from model.folder import BUNDLED_DIR, WEIGHTS_FILE
from model.phantom.dataset import write_phantoms
from model.phantom.make import make_phantom
from model.scans.itk import to_image
from model.train.evaluate.folders import evaluate_folders


def test_the_bundled_model_segments_a_phantom_it_has_not_seen(tmp_path):
    folder = BUNDLED_DIR / "carotid-demo"
    assert (folder / WEIGHTS_FILE).stat().st_size < 10e6
    (scan,) = write_phantoms(tmp_path / "data", 0, 1)
    result = Segmenter.load(folder).segment(scan)
    assert result.report.model.synthetic
    result.save(tmp_path / "out" / "phantom_0000")
    summary = evaluate_folders(tmp_path / "out", tmp_path / "data/labelsTr").summary
    assert summary["vessel"].dice.mean >= 0.92
    assert summary["plaque"].dice.mean >= 0.70


def test_it_labels_nothing_in_the_air_and_skin_behind_the_neck():
    scan = to_image(make_phantom(0, wide=True).scan)
    behind = scan[: scan.GetWidth() // 2, scan.GetHeight() * 3 // 4 :, :24]
    assert Segmenter.load("carotid-demo").segment(behind).volumes_ml["foreground"] < 0.01
