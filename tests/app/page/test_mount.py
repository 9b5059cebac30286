"""How the page's files are served."""

import httpx

from app.page.mount import STATIC


def test_the_page_and_all_its_files_need_no_key(guarded):
    files = [path.relative_to(STATIC).as_posix() for path in STATIC.rglob("*") if path.is_file()]
    with httpx.Client(base_url=guarded.url, trust_env=False) as stranger:
        assert stranger.get("/jobs").status_code == 401
        for path in ["/", *(f"/static/{name}" for name in files)]:
            response = stranger.get(path)
            policy = response.headers["content-security-policy"]
            assert response.status_code == 200
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy


def test_the_viewer_library_is_compressed_and_kept_but_our_modules_are_revalidated(guarded):
    (library,) = STATIC.glob("vendor/*.js.gz")
    response = guarded.client.get(f"/static/vendor/{library.name}")
    assert response.num_bytes_downloaded < len(response.content) / 2
    assert "immutable" in response.headers["cache-control"]

    module = guarded.client.get("/static/js/main.js")
    again = guarded.client.get(module.url, headers={"If-None-Match": module.headers["etag"]})
    assert (module.headers["cache-control"], again.status_code) == ("no-cache", 304)
