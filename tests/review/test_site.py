import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

HOSTILE = "</pre></td><script>window.ran = 1</script><img src=x onerror=window.ran=1>'\" onclick=window.ran=1 &amp;"
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, project):
    """Writes the site and opens it. A console message or a request beyond the disk fails the test."""
    problems, pages = [], []

    def open_site(**options):
        project.run("show", "--site", "the site")
        page = browser.new_page(**options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("requestfailed", lambda request: problems.append(request.url))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.goto((project.root / "the site/index.html").as_uri())
        pages.append(page)
        return page

    yield open_site
    for page in pages:
        page.close()
    assert problems == []


def listed(page):
    return page.locator("#matrix tbody tr:visible th").all_inner_texts()


def test_search_and_navigation(visit):
    page = visit(viewport={"width": 1500, "height": 900})
    assert listed(page) == ["pool", "spread", "spread.out", "twice"]
    assert page.locator("#matrix tbody tr").first.locator(".tag").all_inner_texts()[1:4] == ["aclop?", "aclnn", "never"]
    for words, found in (
        ("SPREAD.", ["spread.out"]),
        ("aclnnPool", ["pool", "twice"]),
        ("axis pairs", ["pool"]),
        ("(", []),
    ):
        page.fill("#search", words)
        assert listed(page) == found
    assert page.inner_text("#count") == "0 of 3 ops"
    page.fill("#search", "pool")
    page.press("#search", "Enter")
    page.wait_for_url("**/ops/pool.html")
    assert "CANN lacks aclnnPool" in page.inner_text(".routing")
    panes = page.locator(".panes > section")
    assert all(map(str.__contains__, panes.all_inner_texts(), ["op: pool", "EXEC_NPU_CMD(aclnnPool", "product = x"]))
    assert len({pane.bounding_box()["y"] for pane in panes.all()}) == 1
    page.click("a[rel=next]")
    page.wait_for_url("**/ops/spread.html")
    page.fill("#search", "twi")
    page.press("#search", "Enter")
    page.wait_for_url("**/index.html?q=twi")
    assert listed(page) == ["twice"]
    page.click("text=twice")
    page.click("#related >> text=spread")
    assert page.inner_text("h1") == "spread"


def test_hostile_text_is_shown_as_text(visit, project):
    block = f"|\n      {HOSTILE}"
    project.edit("specs/pool.yaml", "Averages pairs along the last axis.", block)
    project.edit("specs/pool.yaml", "edge chips lack this op", block)
    project.edit("specs/pool.yaml", "  product = x * weight", f"  product = x * weight  # {HOSTILE}")
    project.edit("specs/pool.yaml", "soc in [Ascend910A, Ascend310P]", "mode == '<script>window.ran = 1</script>'")
    project.edit("specs/pool.yaml", "sum: 1", "'<script>window.ran = 1</script>': 1")
    # Escaping must be enough, without the page's content policy behind it.
    page = visit(bypass_csp=True, viewport={"width": 1500, "height": 900})
    assert page.inner_text("td.doc") == HOSTILE
    assert page.locator("img, main script, [onclick]").count() == 0
    page.click("text=pool")
    for place in ("p.doc", ".columns table:has-text('Requires')", ".columns pre", ".panes"):
        assert HOSTILE in page.inner_text(place)
    assert "<script>" in page.inner_text(".routing")
    assert page.locator("img, main script, [onclick]").count() == 0
    assert page.evaluate("window.ran") is None


def test_400_ops_on_a_narrow_screen(visit, project):
    text = (project.root / "specs/spread.yaml").read_text().replace("out: out\n", "")
    for number in range(397):
        name = f"npu_a_name_that_is_much_too_long_for_a_narrow_screen_{number}"
        project.write(f"specs/{name}.yaml", text.replace("op: spread", f"op: {name}"))
    page = visit(viewport={"width": 360, "height": 700})
    overflow = "document.documentElement.scrollWidth - innerWidth"
    assert (page.inner_text("#count"), page.evaluate(overflow)) == ("400 ops", 0)
    page.fill("#search", "screen_39")
    assert len(listed(page)) == 8
    for name in ("screen_396", "pool"):
        page.goto(page.url.partition("the%20site")[0] + f"the%20site/index.html?q={name}")
        page.click("#matrix a:visible")
        page.wait_for_url(f"**/*{name}.html")
        assert page.evaluate(overflow) == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_and_the_switch(visit, scheme):
    page = visit(color_scheme=scheme)
    is_light = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) > 128"
    assert page.evaluate(is_light) == (scheme == "light")
    page.click("#theme")
    page.click("text=twice")
    page.wait_for_url("**/twice.html")
    assert page.evaluate(is_light) != (scheme == "light")


def test_it_replaces_only_its_own_files(project):
    notes, index = project.write("site/notes.txt", "mine"), project.write("site/index.html", "mine")
    assert "index.html is in the way" in project.run("show", "--site", "site", status=1)
    assert sorted(index.parent.iterdir()) == [index, notes] and index.read_text() == "mine"
    index.unlink()
    project.run("show", "--site", "site")
    (project.root / "specs/twice.yaml").unlink()
    project.run("show", "--site", "site")
    assert sorted(path.name for path in (project.root / "site/ops").iterdir()) == ["pool.html", "spread.html"]
    assert notes.read_text() == "mine"


def test_it_keeps_out_of_generated(project):
    assert "opspec generate" in project.run("show", "--site", "generated", status=1)
    project.run("generate")
    before = project.generated()
    project.run("show", "--site", "generated", status=1)
    assert project.generated() == before
