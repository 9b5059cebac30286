"""A report, its scan and its mask as one HTML page that needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from model.report.html.straightened import straighten
from model.report.html.views import overlay_slices, projections
from model.report.schema import Report
from model.scans.colours import label_colour
from model.scans.volume import Volume

_TEMPLATES = Environment(
    loader=PackageLoader("model.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(report: Report, scan: Volume, mask: Volume) -> str:
    sides = {}
    if carotid := report.carotid:
        # The patient's right comes first, as it does in the pictures.
        sides = {"Right": carotid.right, "Left": carotid.left}
        if carotid.unknown_side:
            sides = {"Side unknown": carotid.unknown_side}
    found = {name: side for name, side in sides.items() if side}
    narrowest_mm = [at for side in found.values() if (at := side.min_lumen_position_lps_mm)]
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        sides=sides,
        views=projections(scan, mask, narrowest_mm) if found else overlay_slices(scan, mask),
        straightened={name: straighten(side, scan, mask) for name, side in found.items()},
        colours={name: label_colour(value) for value, name in report.model.labels.items()},
    )
