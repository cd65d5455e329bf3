import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from opspec.project import Project
from opspec.review.site.pages import write
from opspec.spec.check.project import check_files

HOSTILE = "</pre></td><script>window.ran = 1</script><img src=x onerror=window.ran=1>'\" onclick=window.ran=1 &amp;"
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
# Some of the catalogue, with every kind of cell that it has.
OPS = ["add", "npu_add_layer_norm", "npu_attention_update", "npu_rms_norm", "npu_rms_norm_quant", "npu_rotary_mul"]
OPS += ["npu_scaled_masked_softmax", "_npu_moe_token_unpermute"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """The folder of its site."""
    project = Project.open(Path(__file__).parents[2])
    ops = check_files(project.spec_files()).ops
    folder = tmp_path_factory.mktemp("catalogue")
    write(project, {op.name: op for name in OPS for op in (ops[name], *ops[name].all_callees())}, folder)
    return folder


@pytest.fixture
def open_page(browser):
    """A console message or a request beyond the disk fails the test."""
    problems, pages = [], []

    def opened(folder, address="index.html", width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.set_default_timeout(15_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("requestfailed", lambda request: problems.append(request.url))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.goto(f"{folder.as_uri()}/{address}")
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def visit(open_page, project):
    """Writes the small project's site, and opens it."""

    def open_site(**options):
        project.run("show", "--site", "the site")
        return open_page(project.root / "the site", **options)

    return open_site


def listed(page):
    return page.locator("#matrix tbody tr:visible th").all_inner_texts()


def test_search_and_navigation(visit):
    page = visit(width=1500)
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
    page = visit(bypass_csp=True, width=1500)
    assert page.inner_text("td.doc") == HOSTILE
    assert page.locator("img, main script, [onclick]").count() == 0
    page.click("text=pool")
    for place in ("p.doc", ".columns table:has-text('Requires')", ".columns pre", ".panes"):
        assert HOSTILE in page.inner_text(place)
    assert "<script>" in page.inner_text(".routing")
    assert page.locator("img, main script, [onclick]").count() == 0
    assert page.evaluate("window.ran") is None


def search(page, words):
    page.fill("#search", words)
    return listed(page)


def cells(page, form):
    return page.locator(f"#matrix tr:has(th a:text-is('{form}')) .route")


def test_each_kind_of_cell_looks_different_and_is_in_the_legend(open_page, catalogue):
    page = open_page(catalogue)
    assert cells(page, "npu_rotary_mul").all_inner_texts()[1:4] == ["aclop?", "aclnn", "jit-only?"]
    assert cells(page, "npu_attention_update").nth(1).inner_text() == "never"
    looks = """tags => tags.map(tag => {
        const { color, border, background } = getComputedStyle(tag);
        return [tag.textContent, [color, border, background]];
    })"""
    legend = dict(page.eval_on_selector_all("#legend .tag", looks))
    assert all(legend[word] == look for word, look in page.eval_on_selector_all("#matrix .tag", looks))
    distinct = ["aclnn", "aclop", "aclnn?", "jit-only", "jit-only?", "gated", "never"]
    assert len({str(legend[word]) for word in distinct}) == len(distinct)
    assert "not known" in page.inner_text("#legend div:has(.tag:text-is('aclnn?'))")


def test_the_search_knows_socs_routes_dtypes_and_qualified_names(open_page, catalogue):
    page = open_page(catalogue)
    on_310p = search(page, "310P")
    assert "npu_add_layer_norm" in on_310p and "npu_attention_update" not in on_310p
    assert page.inner_text("[role=status]") == "12 of 13 ops, on Ascend310P: 6 known, 6 not known"
    assert search(page, "ascend310p3") == on_310p
    assert search(page, "310P never") == ["npu_attention_update"]
    assert search(page, "A2 aclop") == ["npu_scaled_masked_softmax", "npu_scaled_masked_softmax_backward"]
    assert "npu_add_layer_norm" in search(page, "A2 bf16")
    assert cells(page, "npu_add_layer_norm").nth(1).get_attribute("data-dtype") == "no bf16"
    assert "npu_add_layer_norm" not in search(page, "310P bfloat16")
    for name in ("torch_npu.npu_rms_norm", "torch.ops.npu.npu_rms_norm.default", "npu::npu_rms_norm(x,"):
        assert search(page, name) == ["npu_rms_norm", "npu_rms_norm_backward", "npu_rms_norm_quant"]
    assert search(page, "aten::add.out") == ["add.out"]
    for name in ("aclnnRmsNormGradGetWorkspaceSize", "aclnnRmsNormGradGetW"):
        assert search(page, name) == ["npu_rms_norm_backward"]
    search(page, "torch_npu.npu_rms_norm")
    page.press("#search", "Enter")
    page.wait_for_url("**/ops/npu_rms_norm.html")


def test_the_menus_filter_and_the_headers_sort(open_page, catalogue):
    page = open_page(catalogue)
    by_name = listed(page)
    page.click("th[data-sort=Ascend310P]")
    column = page.locator("#matrix tbody td:nth-child(3)")
    assert list(dict.fromkeys(column.all_inner_texts())) == ["aclnn", "aclnn?", "aclop?", "never"]
    page.click("th[data-sort=Ascend310P]")
    assert listed(page)[0] == "npu_attention_update"
    page.click("th[data-sort=dtypes]")
    counts = [len(text.replace("not known", "").split()) for text in page.locator("td.dtypes").all_inner_texts()]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[-1]
    page.select_option("[name=sort]", "route")
    assert (listed(page)[0], listed(page)[-1]) == ("add.Tensor", "npu_attention_update")
    page.select_option("[name=soc]", "Ascend310B")
    page.select_option("[name=route]", "jit-only")
    assert "npu_rms_norm" in listed(page) and "npu_rms_norm_quant" not in listed(page)
    page.select_option("[name=route]", "")
    page.select_option("[name=dtype]", "float16")
    page.check("[name=known]")
    assert listed(page) == ["npu_rms_norm_quant"]
    page.click("text=Clear")
    page.wait_for_url("**/index.html")
    assert listed(page) == by_name


def test_the_query_outlasts_back_and_reload(open_page, catalogue):
    page = open_page(catalogue)
    page.select_option("[name=soc]", "Ascend310P")
    page.check("[name=reversed]")
    found = search(page, "rms_norm")
    assert found == ["npu_rms_norm_quant", "npu_rms_norm_backward", "npu_rms_norm"]
    page.click("#matrix a:visible")
    page.wait_for_url("**/npu_rms_norm_quant.html")
    for come_back in (page.go_back, page.reload):
        come_back()
        assert (page.input_value("#search"), page.input_value("[name=soc]")) == ("rms_norm", "Ascend310P")
        assert listed(page) == found


@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_nothing_is_cut_off_and_no_word_is_broken(open_page, catalogue, width):
    page = open_page(catalogue, width=width)
    assert page.evaluate(LAYOUT_FAULTS) == []
    for name in ("npu_rotary_mul_backward", "npu_moe_token_unpermute_grad_v2"):
        page.goto(f"{catalogue.as_uri()}/ops/{name}.html")
        assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_pane_can_be_hidden_and_stays_so(open_page, catalogue):
    page = open_page(catalogue, "ops/npu_rotary_mul_backward.html")
    spec = page.locator("[data-pane=spec]")
    assert (
        spec.locator("pre").text_content()
        == (Path(__file__).parents[2] / "specs/npu_rotary_mul_backward.yaml").read_text()
    )
    narrow = spec.bounding_box()["width"]
    page.uncheck("[value=cpp]")
    page.uncheck("[value=python]")
    assert spec.bounding_box()["width"] > 3 * narrow
    page.click("a[rel=prev]")
    page.wait_for_url("**/npu_rotary_mul.html")
    assert page.locator("[data-pane]:visible").count() == 1


def test_a_backward_and_its_forward_link_to_each_other(open_page, catalogue):
    page = open_page(catalogue, "ops/npu_rms_norm.html")
    for label, reached in (("Backward", "npu_rms_norm_backward"), ("Forward", "npu_rms_norm")):
        page.click(f"#related div:has(dt:text-is('{label}')) a")
        page.wait_for_url(f"**/{reached}.html")


def test_headings_overloads_and_lines_have_anchors(open_page, catalogue):
    page = open_page(catalogue)
    page.click("text=npu_rotary_mul_backward.masked")
    page.wait_for_url("**#form-npu_rotary_mul_backward.masked")
    assert page.inner_text(":target").startswith("npu_rotary_mul_backward.masked(Tensor grad")
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    targets = page.eval_on_selector_all("a[href^='#']", "all => all.map(each => each.hash.slice(1))")
    assert len(ids) == len(set(ids)) and set(targets) <= set(ids)
    assert page.locator("h2:not([id]), h3:not([id])").count() == 0
    assert {"inputs", "npu_rotary_mul_backward.masked-inputs"} <= set(targets)
    page.click("#spec-L2 .number")
    assert page.inner_text(":target").strip() == "op: npu_rotary_mul_backward"
    # This line is in a file that is closed, and in a pane that is hidden.
    page.uncheck("[value=cpp]")
    page.goto(f"{catalogue.as_uri()}/ops/npu_rotary_mul.html#aclops-L20")
    assert 0 < page.locator(":target").bounding_box()["y"] < 900


def test_a_page_reads_in_words(open_page, catalogue):
    page = open_page(catalogue, "ops/npu_add_layer_norm.html")
    assert "bfloat16 (not on Ascend310P)" in page.inner_text("section:has(#inputs) tr:has-text('x1')")
    assert page.inner_text("section:has(#dtypes-by-soc) tr:has-text('310P') td:last-child") == "float32, float16"
    assert "not written on Ascend310P" in page.inner_text("section:has(#outputs) tr:has-text('rstd')")
    assert "`" not in "".join(page.locator(".facts").all_inner_texts())
    assert "axes" in page.locator("section:has(#shared-rules) td:last-child code").all_inner_texts()
    page.goto(f"{catalogue.as_uri()}/ops/add.html")
    assert "aten::add" in page.inner_text("section:has(#gradients)") and "no gradient" not in page.inner_text("main")


def test_1100_entries_with_long_names_on_a_narrow_screen(visit, project):
    text = (project.root / "specs/spread.yaml").read_text().replace("out: out\n", "")
    extra_inputs = {
        f"o{count}": {"keyword_inputs": {f"k{each}": "int" for each in range(count + 1)}} for count in range(11)
    }
    overloads = f"overloads: {json.dumps(extra_inputs)}\n"
    for number in range(100):
        name = f"npu_a_name_that_is_much_too_long_for_a_narrow_screen_{number}"
        project.write(f"specs/{name}.yaml", text.replace("op: spread", f"op: {name}") + overloads)
    page = visit(width=360)
    assert (page.inner_text("#count"), page.locator("#matrix tbody tr").count()) == ("103 ops", 1104)
    assert search(page, "310P") and page.inner_text("#breakdown") == ", on Ascend310P: 103 not known"
    assert len(search(page, "screen_39")) == 11
    assert page.evaluate(LAYOUT_FAULTS) == []
    # A keystroke that changes no row touches none, which is what keeps a long list quick.
    page.evaluate("""changes = [];
        const everything = { subtree: true, childList: true, attributes: true };
        new MutationObserver(each => changes.push(...each)).observe(matrix.tBodies[0], everything)""")
    assert len(search(page, "screen_39.o")) == 11 and page.evaluate("changes.length") == 0
    page.click("#matrix a:visible")
    page.wait_for_url("**/*screen_39.html")
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_it_works_from_disk_in_firefox(catalogue, tmp_path):
    """Playwright cannot drive the system's Firefox, so a script at the end of each page prints what it sees."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no Firefox on PATH")
    site = shutil.copytree(catalogue, tmp_path / "site")
    report = "const report = (...facts) => dump(`\\nseen ${JSON.stringify(facts)}\\n`);"
    scripts = {
        "matrix.js": """
            report(document.getElementById("count").textContent);
            document.getElementById("theme").click();
            document.querySelector("#matrix tbody tr:not([hidden]) a").click();
        """,
        "source.js": f"report(document.documentElement.dataset.theme, document.title, ({LAYOUT_FAULTS})());",
    }
    for name, script in scripts.items():
        (site / name).write_text((site / name).read_text() + report + script)
    (tmp_path / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    address = f"{site.as_uri()}/index.html?q=310P+aclop+npu_rotary_mul_backward"
    command = ["timeout", "120", program, "--headless", "--offline", "--profile", tmp_path, address]
    variables = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as firefox:
        reports = (json.loads(line.removeprefix("seen ")) for line in firefox.stdout if line.startswith("seen "))
        seen = list(itertools.islice(reports, 2))
        firefox.terminate()
    assert seen == [["1 of 13 ops"], ["dark", "npu_rotary_mul_backward - npu_ops", []]]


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
