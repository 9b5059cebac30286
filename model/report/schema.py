"""report.json, and the names of the files saved beside it. Needs only pydantic."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from model.card import NamedValues, Regions, groups_of
from model.report.carotid.schema import CarotidReport, Side
from model.report.correction import Correction, SideOverrides

MASK_FILE = "mask.nii.gz"
UNCERTAINTY_FILE = "uncertainty.nii.gz"
REPORT_FILE = "report.json"
SAVED_FILES = {"mask": MASK_FILE, "report": REPORT_FILE, "uncertainty": UNCERTAINTY_FILE}

SYNTHETIC_WARNING = (
    "This model learnt from synthetic scans alone and has not been validated on patients; check "
    "its mask before you use any figure."
)
FINE_TUNED_WARNING = (
    "This model learnt from synthetic scans, or was fine-tuned from one that did, and has not been"
    " validated on patients; check its mask before you use any figure."
)


class ModelSummary(BaseModel):
    """Enough of a model to reopen and remeasure a result without its folder."""

    name: str
    sha256: str  # of the weights
    synthetic: bool  # it learnt from synthetic scans alone
    channels: tuple[str, ...]
    labels: dict[int, str]
    regions: Regions = {}
    # How the masks that it was trained on were numbered, which `evaluate` assumes of true masks.
    training_labels: NamedValues | None = Field(None, exclude_if=lambda labels: labels is None)

    @property
    def groups(self) -> Regions:
        return groups_of(self.labels, self.regions)

    def as_dataset(self) -> dict[str, object]:
        """Its channels and labels, as dataset.json gives them."""
        labels = {"background": 0} | {name: value for value, name in self.labels.items()}
        return {"channel_names": dict(enumerate(self.channels)), "labels": labels}

    @property
    def file_note(self) -> str:
        """For a file's header; it fits the 79 characters of NIfTI's `descrip`."""
        warning = "SYNTHETIC training scans only. " if self.synthetic else ""
        return f"{warning}BiSegMamba weights {self.sha256[:12]}"


class Inference(BaseModel):
    """How the model's own mask was predicted: all but the scan and the weights that affects it."""

    software_version: str
    torch_version: str
    device: str  # with the precision, the kernels and the batch
    scan_backend: str
    exhaustive: bool
    locator_sha256: str | None  # of its weights
    model_settings: dict[str, Any]  # `recipe` and `clean_up`, which a user may edit in model.json


class Report(BaseModel):
    """Volumes are keyed by label or region name. It holds no patient's name or id."""

    format: Literal[1] = 1
    # The release that measured it. Those before 0.4.0 recorded neither this nor `inference`.
    software_version: str | None = Field(None, exclude_if=lambda version: version is None)
    model: ModelSummary
    inference: Inference | None = Field(None, exclude_if=lambda inference: inference is None)
    scan: dict[str, Any]
    volumes_ml: dict[str, float]
    # These two come from the network's probabilities, so a mask that was only measured has neither.
    volume_ranges_ml: dict[str, tuple[float, float]] = {}  # low, high
    uncertainty_score: float | None = None  # 0 to 1: how wide the ranges are, not how wrong
    warnings: list[str] = []
    seconds: dict[str, float] = {}  # by stage
    carotid: CarotidReport | None = None
    correction: Correction | None = Field(None, exclude_if=lambda correction: correction is None)
    # What `carotid` would be without the correction's overrides.
    automatic_carotid: CarotidReport | None = Field(None, exclude_if=lambda it: it is None)

    @property
    def overruled(self) -> dict[str, tuple[SideOverrides, Side | None]]:
        """By each overruled carotid's side: what the reader set, and its automatic values."""
        if not (self.correction and (automatic := self.automatic_carotid)):
            return {}
        said = self.correction.overrides.items()
        return {own.side or name: (own, automatic.sides.get(name)) for name, own in said}

    @property
    def correction_sentences(self) -> list[str]:
        if not (made := self.correction):
            return []
        who = f" by {made.reader}" if made.reader else ""
        when = f"{made.time:%Y-%m-%d at %H:%M} UTC"
        sentences = [f"This is revision {made.revision}, corrected{who} on {when}."]
        sentences += ["The mask was edited."] if made.mask_edited else []
        for side, (own, automatic) in self.overruled.items():
            percent = automatic and automatic.stenosis_nascet_percent
            which = "the" if side == "unknown_side" else f"the {side}"
            sentences.append(
                f"On {which} carotid a reader set the {', '.join(own.names)}; its automatic"
                f" stenosis was {'not measured' if percent is None else f'{percent} %'}."
            )
        return sentences

    @property
    def is_mask_edited(self) -> bool:
        return bool(self.correction and self.correction.mask_edited)

    @property
    def file_note(self) -> str:
        """The model's, which leaves just room for this."""
        return self.model.file_note + (", corrected" if self.correction else "")
