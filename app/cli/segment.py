"""The `segment` command."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, Option

from app.cli.options import ApiKey, ModelsDir, Series
from model.errors import Refused
from model.kernels import ScanBackend

Format = Literal["report_html", "seg_nrrd", "dicom_seg", "dicom_sr", "stl", "centreline", "all"]


def segment(
    scans: Annotated[
        list[Path],
        Argument(metavar="SCAN", help="Files, archives, folders of scans or studies, CSV lists."),
    ],
    out: Annotated[Path, Option(help="Gets a folder for each scan, and volumes.csv.")],
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_DIR",
            help="A name or folder; else carotid, or failing that carotid-demo.",
        ),
    ] = None,
    series: Series = None,
    export: Annotated[
        list[Format] | None,
        Option(help="Also write this format; repeatable."),
    ] = None,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace unedited masks made by other weights or from other input.",
        ),
    ] = False,
    exhaustive: Annotated[
        bool,
        Option(
            "--exhaustive",
            envvar="BISEGMAMBA_EXHAUSTIVE",
            help="Run every window, even where nothing is found.",
        ),
    ] = False,
    device: Annotated[
        str | None,
        Option(envvar="BISEGMAMBA_DEVICE", help="cpu, cuda or cuda:N; else a GPU if there is one."),
    ] = None,
    scan_backend: Annotated[
        ScanBackend,
        Option(envvar="BISEGMAMBA_SCAN_BACKEND", help="What runs the Mamba scan."),
    ] = "auto",
    models_dir: ModelsDir = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Send the scans to this running service.")
    ] = None,
    api_key: ApiKey = None,
) -> None:
    """Segment and measure a scan or a cohort. A rerun skips what is done."""
    from app.cli.watch import run_and_show
    from app.cohort.backend import Backend
    from app.cohort.driver import Cohort

    exports = get_args(Format) if "all" in (export or ()) else export or ()
    backend: Backend
    if server and exhaustive:
        raise Refused("With --server, set BISEGMAMBA_EXHAUSTIVE on the service rather than here.")
    if server:
        from app.cohort.remote import Remote

        backend = Remote(server, model, api_key)
    else:
        from app.cohort.local import Local

        backend = Local(model, models_dir, device, scan_backend, exhaustive)
    run_and_show(Cohort(out, backend, exports, overwrite), scans, series)
