import json

import numpy as np
import pytest

from model.card import CleanUp
from model.clean_up.located import Located
from model.clean_up.masks import clean
from model.folder import CARD_FILE, find_model
from model.inference.restore import Prediction
from model.train.clean_up import HeldOut, fit_clean_up
from tests.model.tiny import tiny_card, tiny_model

SPACING = (1.0, 1.0, 1.0)
ORGANS = {1: "liver", 2: "tumour"}


def cleaned(labels, card, located=None):
    counts = [int(np.isin(labels, group).sum()) for group in card.class_groups.values()]
    prediction = Prediction(labels.copy(), np.zeros_like(labels), [(n, n) for n in counts])
    clean(prediction, card, SPACING, located)
    counts = [int(np.isin(prediction.labels, g).sum()) for g in card.class_groups.values()]
    assert prediction.ranges == [(n, n) for n in counts]
    np.testing.assert_array_equal(prediction.uncertainty == 255, prediction.labels != labels)
    return prediction.labels


def neck():
    """A carotid whose ICA goes on beyond a gap, with plaque on it."""
    labels = np.zeros((150, 90, 90), np.uint8)
    labels[:80, 40:47, 40:47] = 1
    labels[80:110, 36:40, 40:44] = 1
    labels[98:120, 45:49, 42:46] = 1
    labels[70:80, 47:50, 40:47] = 2
    labels[30:33, 48:50, 42:44] = 2  # calcium, parted from the lumen by a wall
    return labels


def test_a_carotid_mask_keeps_its_arteries_and_their_plaque_and_drops_islands():
    mask = neck()
    mask[20:45, 40:46, 62:68] = 1  # a stretch of jugular
    mask[130:134, 10:14, 10:14] = 1
    mask[60:66, 10:16, 70:76] = 2  # a node
    mask[30:36, 46:49, 62:68] = 2  # plaque on the jugular
    card = tiny_card(clean_up=CleanUp(arteries=True))
    np.testing.assert_array_equal(cleaned(mask, card), neck())


def test_a_locator_tells_veins_from_the_artery_even_where_they_touch():
    mask, touching = neck(), np.s_[10:60, 40:46, 47:58]
    mask[10:140, 40:46, 66:72] = mask[touching] = 1
    vein = np.zeros_like(mask)
    vein[touching] = 1
    card = tiny_card(clean_up=CleanUp(arteries=True))
    np.testing.assert_array_equal(cleaned(mask, card), mask)
    coarse = (2.0 * np.argwhere(each[:70:2, ::2, ::2] == 1) for each in (neck(), vein))
    kept = cleaned(mask, card, Located(*coarse, complete=True))
    np.testing.assert_array_equal(kept[neck() > 0], neck()[neck() > 0])
    assert not kept[..., 50:].any()


def test_a_folder_of_format_1_has_no_clean_up(tmp_path):
    file = tiny_model(tmp_path / "old") / CARD_FILE
    fields = json.loads(file.read_text())
    del fields["clean_up"]
    file.write_text(json.dumps(fields | {"format": 1}))
    mask = (np.random.default_rng(0).random((20, 20, 20)) < 0.02).astype(np.uint8)
    np.testing.assert_array_equal(cleaned(mask, find_model(file.parent).card), mask)


def abdomen(tumours, island=None):
    labels = np.zeros((30, 30, 30), np.uint8)
    labels[2:14, 2:28, 2:28] = 1
    for number in range(tumours):
        labels[5:9, 5 + 10 * number : 10 + 9 * number, 5:10] = 2
    if island:
        labels[22:25, 5:8, 5:8] = island
    return labels


@pytest.mark.parametrize(
    ("island", "expected"),
    [(None, CleanUp()), (1, CleanUp(largest_foreground=True))],
)
def test_training_chooses_only_a_clean_up_that_helps(island, expected):
    held_out = [HeldOut(abdomen(1, island), abdomen(1), SPACING)] * 2
    card = fit_clean_up(tiny_card(labels=ORGANS), lambda: held_out, [abdomen(1)] * 5)
    assert card.clean_up == expected
    assert card.validation.dice == {"liver": 1, "tumour": 1}


@pytest.mark.parametrize(("most_tumours", "largest"), [(1, ("tumour",)), (2, ())])
def test_a_label_that_is_ever_multifocal_keeps_all_its_pieces(most_tumours, largest):
    held_out = [HeldOut(abdomen(2), abdomen(1), SPACING)]
    truths = [abdomen(1)] * 4 + [abdomen(most_tumours)]
    card = fit_clean_up(tiny_card(labels=ORGANS), lambda: held_out, truths)
    assert card.clean_up == CleanUp(largest=largest)
    np.testing.assert_array_equal(cleaned(abdomen(2), card) == 2, abdomen(most_tumours) == 2)


def test_a_carotid_model_gets_the_arterial_clean_up_unless_it_harms():
    assert fit_clean_up(tiny_card(), list, []).clean_up.arteries
    specks = (np.random.default_rng(0).random((30, 30, 30)) < 0.01).astype(np.uint8)
    held_out = [HeldOut(specks, specks, SPACING)]
    assert not fit_clean_up(tiny_card(), lambda: held_out, []).clean_up.arteries
