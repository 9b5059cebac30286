"""A report, its scan and its mask as one HTML page that needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from model.report.carotid.schema import Shown, Side, shown_fields
from model.report.html.sections import sections_of
from model.report.html.straightened import straighten
from model.report.html.views import overlay_slices, projections
from model.report.schema import Report
from model.scans.colours import label_colour
from model.scans.volume import Volume

_FOOTER_LETTERS = 200
_TEMPLATES = Environment(
    loader=PackageLoader("model.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(report: Report, scan: Volume, mask: Volume, subject: str = "") -> str:
    """`subject` names the scan on every page."""
    sides = {}
    if carotid := report.carotid:
        # The patient's right comes first, as it does in the pictures.
        sides = {"Right": carotid.right, "Left": carotid.left}
        if carotid.unknown_side:
            sides = {"Side unknown": carotid.unknown_side}
    found = {name: side for name, side in sides.items() if side}
    traced = {name: side for name, side in found.items() if side.profile.distance_mm}
    narrowest_mm = [at for side in found.values() if (at := side.min_lumen_position_lps_mm)]
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        subject=subject,
        subject_css="".join(f"\\{ord(letter):06x}" for letter in subject[-_FOOTER_LETTERS:]),
        sides=sides,
        groups=_groups(list(found.values())),
        sections={name: sections_of(side, scan) for name, side in found.items()},
        views=projections(scan, mask, narrowest_mm) if traced else overlay_slices(scan, mask),
        straightened={name: straighten(side, scan, mask) for name, side in traced.items()},
        colours={name: label_colour(value) for value, name in report.model.labels.items()},
    )


def _groups(sides: list[Side]) -> dict[str, dict[str, Shown]]:
    """The table's rows. A report of earlier definitions lacks those that were added since."""
    groups: dict[str, dict[str, Shown]] = {}
    for field, shown in shown_fields().items():
        if all(getattr(side, field) is not None or field in side.null_reasons for side in sides):
            groups.setdefault(shown.group, {})[field] = shown
    return groups
