"""A service that wants an API key."""

from playwright.sync_api import expect

from tests.app.page.actions import choose_files, open_start, save, small_nifti, wait_for_viewer
from tests.app.page.conftest import KEY


def test_the_key_is_asked_for_once_opens_everything_and_enters_no_url(page, guarded, tmp_path):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    open_start(page, guarded)
    field = page.get_by_role("dialog").locator("input")
    field.fill("a wrong key")
    field.press("Enter")
    expect(page.get_by_text("That key was not accepted.")).to_be_visible()
    field.fill(KEY)
    field.press("Enter")
    expect(page.get_by_text("No jobs yet.")).to_be_visible()
    page.reload()

    # With no default model, none is chosen for the user.
    choose_files(page, small_nifti(tmp_path / "case.nii.gz"))
    expect(page.get_by_text("Choose a model for 1 file.")).to_be_visible()
    page.get_by_label("Model").select_option("tiny")
    page.get_by_role("button", name="Start").click()

    wait_for_viewer(page)
    mask = save(page, "Mask mask.nii.gz")
    assert mask.suggested_filename == "case_mask.nii.gz"
    served = guarded.client.get(f"{page.url.partition('#')[2]}/mask")
    assert mask.path().read_bytes() == served.content
    expect(page.get_by_text("Synthetic", exact=True)).to_have_count(0)
    assert not any(KEY in url for url in [*urls, page.url])
