"""The page in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.agent import serving
from tests.support.browser import barriers, is_cut_off, on_every_screen
from tests.support.waiting import eventually_passes

VIEWS = ["/", "/container?target=shop/pod-limit"]


@pytest.fixture
def visit(browser):
    """No visit may load anything from another host, or break the content security policy."""
    pages, strays = [], []

    def visit(agent, path, **settings):
        page = browser.new_page(**settings)
        pages.append(page)
        page.on("request", lambda request: request.url.startswith(agent.url) or strays.append(request.url))
        page.on("console", lambda message: "Security Policy" in message.text and strays.append(message.text))
        policy = page.goto(agent.url + path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        return page

    yield visit
    for page in pages:
        page.close()
    assert not strays


def test_from_the_ranking_to_the_fix(visit, demo):
    page = visit(demo, "/")
    assert "Replay" in page.inner_text(".replay")
    assert "shop/pod-limit" in page.locator("tbody tr").first.inner_text()
    assert "500m reserved" in page.inner_text(".legend")
    page.get_by_role("link", name="shop/bursty").click()
    assert page.inner_text("h1").startswith("Stalled")
    for state in ("running", "stalled"):
        assert page.locator(f".strip rect.{state}").count()
    today, recommended = (
        page.locator(f".mark.{name} circle").bounding_box() for name in ("today", "recommended")
    )
    assert today["x"] < recommended["x"]
    assert today["y"] < recommended["y"]
    assert "kubectl -n shop patch deployment/bursty" in page.inner_text(".fix")
    assert {form.get_attribute("method") for form in page.locator("form").all()} == {None}  # it only reads


def test_containers_that_share_a_limit_show_it_as_their_pods_and_get_one_fix(visit, demo):
    def agree():
        a, b = (visit(demo, f"/container?target=shop/pod-limit/{name}") for name in "ab")
        assert "Its pod\u2019s limit" in a.inner_text("main")
        assert "would throttle it next" not in b.inner_text(".fix")
        assert "Raise the pod's limit from 50m" in a.inner_text(".fix")
        assert a.inner_text(".fix") == b.inner_text(".fix")

    eventually_passes(agree)  # new samples may come between the two visits


@pytest.mark.parametrize("path", VIEWS)
def test_it_fits_a_phone(visit, demo, path):
    page = visit(demo, path, viewport={"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for label in page.locator(".mark text").all():
        box = label.bounding_box()
        assert 0 <= box["x"] <= 320 - box["width"]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_pod_can_be_found_and_stays_found(visit, demo, scripts):
    page = visit(demo, "/", java_script_enabled=scripts)
    assert not page.locator("meta[http-equiv=refresh]").count()
    page.get_by_label("Filter").fill("SIDECAR")
    page.get_by_label("Sort by").select_option("name")
    page.get_by_role("button").click()
    page.wait_for_url("**sort=name")
    page.get_by_role("link", name="shop/sidecar/app").click()
    assert " UTC" in page.inner_text(".where")
    page.get_by_role("link", name="Node replay").click()
    page.get_by_role("link", name="Refresh").click()
    assert page.locator("tbody th").all_inner_texts() == ["shop/sidecar/app", "shop/sidecar/proxy"]
    assert "are losing time" in page.inner_text("h1")
    assert " UTC" in page.inner_text(".where")
    if scripts:
        page.get_by_text(" s ago").wait_for()


@on_every_screen
@pytest.mark.parametrize("path", ["/", "/container?target=shop/bursty&what_if=300m"])
def test_nothing_is_cut_off_and_axe_finds_no_barrier(visit, demo, path, screen):
    page = visit(demo, path, **screen)
    assert not is_cut_off(page)
    assert not barriers(page)


def test_every_row_has_a_latency_a_lower_bound_or_a_reason(visit, demo):
    cells = visit(demo, "/").locator("td.latency").all_inner_texts()
    assert all(cell.endswith(" ms") for cell in cells[:3])
    assert {cell.split()[0] for cell in cells if cell.endswith(" ms")} >= {"about", "at"}
    assert {cell for cell in cells if not cell.endswith(("ms", " s"))} <= {
        "none",
        "no limit",
        "not sampled",
        "still sampling",
        "waits for a CPU",
    }


@pytest.mark.parametrize("scripts", [True, False])
def test_another_limit_can_be_tried(visit, demo, scripts):
    page = visit(demo, "/container?target=shop/bursty&q=burst", java_script_enabled=scripts)
    for limit, said in (
        ("0.3", "at 300m it would be stalled"),
        ("none", "Without a limit"),
        ("9999", "at 9999 it"),
    ):
        page.get_by_label("Try another limit").fill(limit)
        page.keyboard.press("Enter")
        expect(page.locator("p.tried")).to_contain_text(said)
        assert len(page.get_attribute("polyline.stall-line", "points").split()) > 10
        assert page.locator(".mark.tried").count() == (limit == "0.3")
    page.get_by_label("Try another limit").fill("<b>lots")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("'<b>lots' is not a CPU amount such as 500m")
    assert page.get_by_role("link", name="Node replay").get_attribute("href") == "./?q=burst"


def test_a_refresh_keeps_the_readers_place_and_says_when_it_fails(visit, demo):
    page = visit(demo, "/container?target=shop/bursty", viewport={"width": 360, "height": 500})
    page.get_by_text("As a table").click()
    page.get_by_label("Try another limit").fill("half-typed")
    page.evaluate("document.querySelector('h1').id = 'stale'; scrollTo(0, 400)")
    page.get_by_role("link", name="Refresh").dispatch_event("click")
    expect(page.locator("#stale")).to_have_count(0)
    assert page.evaluate("scrollY") == 400
    expect(page.locator("#table table")).to_be_visible()
    expect(page.get_by_label("Try another limit")).to_have_value("half-typed")
    expect(page.get_by_role("link", name="Refresh")).to_be_in_viewport()
    page.route("**/*", lambda route: route.abort())
    page.get_by_role("link", name="Refresh").click()
    expect(page.locator("#age")).to_contain_text("The refresh failed")


def test_the_demo_links_a_plan_that_says_that_it_is_made_up(visit, demo):
    page = visit(demo, "/")
    page.get_by_role("link", name="See the plan").click()
    expect(page.locator(".made-up")).to_contain_text("Made up")
    page.get_by_label("Namespace").select_option("pay")
    expect(page.locator("#count")).to_have_text("3 of 11 workloads")


def test_light_and_dark_and_stalls_are_hatched_in_both(visit, demo):
    light, dark = (visit(demo, VIEWS[1], color_scheme=scheme) for scheme in ("light", "dark"))
    background = "getComputedStyle(document.body).backgroundColor"
    assert light.evaluate(background) != dark.evaluate(background)
    for page in (light, dark):
        assert "hatch" in page.evaluate("getComputedStyle(document.querySelector('.strip .stalled')).fill")


def test_names_stay_text(visit, node):
    name = node.add('/<img src=x onerror=alert(1)>&"?#.service', cores=0.5)
    with serving("--cgroup-root", node.root) as agent:
        page = visit(agent, "/")
        page.get_by_role("link", name=name).click()
        assert page.inner_text(".where b") == name
        assert visit(agent, '/?q="><b>x').get_by_label("Filter").input_value() == '"><b>x'
        assert "<b>x" in visit(agent, "/container?target=<b>x").inner_text("h1")
