"""The plan's page in a real browser, as a file that someone was sent."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.support import plans
from tests.support.browser import DESKTOP, PHONE, barriers, is_cut_off, on_every_screen

pytestmark = pytest.mark.slow

MARKUP = "</noscript></pre><img src=x onerror=alert(1)>\"'&#?%41 ü"
CHECKOUT, CATALOG = "pay/deployment/checkout", "shop/deployment/catalog"


@pytest.fixture
def visit(browser, tmp_path):
    """A page must load nothing, and raise no error."""
    contexts, faults = [], []

    def visit(plan=None, address="", **settings):
        (file := tmp_path / f"{len(contexts)}.html").write_text(plans.html_of(*(plan or plans.example())))
        context = browser.new_context(**{"viewport": DESKTOP, **settings})
        contexts.append(context)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.on(
            "request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url)
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(file.as_uri() + address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def listed(page):
    return [name.strip() for name in page.locator("#ranking tbody:not([hidden]) th").all_text_contents()]


def row(page, anchor):
    return page.locator(f"[id='{anchor}']")


def test_the_first_screen_has_the_place_the_days_and_every_answer(visit):
    page = visit()
    assert "Cluster example" in page.inner_text(".where")
    assert "(14 days)" in page.inner_text(".where")
    questions = ["Did it work?", "What hurts users now?", "What can be freed?", "What needs a person?"]
    assert page.locator(".answer h2").all_inner_texts() == questions
    for answer in page.locator(".answer").all():
        expect(answer).to_be_in_viewport(ratio=1)
    assert "1 worse" in page.inner_text(".reviewed .headline")


def test_without_limits_that_question_comes_first(visit):
    first = visit(plans.example("remove")).locator(".answer").first.inner_text()
    assert first.startswith("Can the CPU limits be removed?")
    assert "7 of 8 limits can be removed" in first
    assert "LimitRange media/caps" in visit(
        plans.example("remove"), "#media/deployment/thumbnails"
    ).inner_text(".card:visible")


def test_a_row_says_what_changes_and_what_it_frees(visit):
    page = visit()
    assert listed(page)[0] == "pay/checkout"
    cells = [
        text.strip() for text in row(page, CATALOG).locator("tr").first.locator("td").all_text_contents()
    ]
    assert cells == ["0%", "1000m → 590m", "2000m", "50% → 85%", "", "frees 2.5", "saves 74"]


@on_every_screen
def test_sorting_filtering_links_and_going_back(visit, screen):
    page = visit(**screen)
    ranked = listed(page)
    page.get_by_role("button", name="Cores").click()
    assert (listed(page)[0], listed(page)[-1]) == ("media/transcoder", "shop/storefront")
    page.get_by_role("button", name="Cores").click()
    assert listed(page)[0] == "shop/storefront"
    page.get_by_role("button", name="Workload").click()
    assert listed(page) == sorted(ranked)

    page.get_by_label("Namespace").select_option("shop")
    page.get_by_label("Kind of change").select_option(label="Request falls")
    assert listed(page) == ["shop/cart", "shop/catalog"]
    page.get_by_label("Find").press_sequentially("CATA")
    assert (listed(page), page.inner_text("#count")) == (["shop/catalog"], "1 of 11 workloads")
    address = "#" + page.url.partition("#")[2]

    row(page, CATALOG).get_by_role("link").click()
    expect(row(page, CATALOG).locator(".plot")).to_be_visible()
    assert "50% of 1000m and 85% of 590m are both about 500m" in row(page, CATALOG).inner_text()
    assert not is_cut_off(page)
    page.go_back()
    expect(page.get_by_label("Find")).to_have_value("CATA")
    page.go_back()
    expect(page.locator("#count")).to_have_text("2 of 11 workloads")
    assert listed(visit(address=address, **screen)) == ["shop/catalog"]


@on_every_screen
def test_nothing_is_cut_off_and_axe_finds_no_barrier(visit, screen):
    page = visit(address="#pay/deployment/fraud-check", **screen)
    row(page, CHECKOUT).locator("summary").click()
    page.get_by_text("The way back").click()
    expect(row(page, CHECKOUT).get_by_role("button", name="Copy")).to_be_visible()
    assert not is_cut_off(page)
    assert not barriers(page)


def test_a_change_is_copied_in_the_form_that_its_owner_uses(visit):
    def copied(anchor, which=0):
        page = visit(address=f"#{anchor}", viewport=PHONE)
        row(page, anchor).get_by_role("button", name="Copy").nth(which).click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        return page.evaluate("navigator.clipboard.readText()")

    assert yaml.safe_load(copied("pay/deployment/ledger")) == {
        "requests": {"cpu": "370m"},
        "limits": {"cpu": 2},
    }
    manifest, commands = copied(CATALOG), copied(CATALOG, 1).splitlines()
    assert yaml.safe_load(manifest)["kind"] == "Deployment"
    assert "# Also set the CPU target of HorizontalPodAutoscaler catalog to 85." in manifest
    assert [each.split()[6] for each in commands] == ["deployment/catalog", "horizontalpodautoscaler/catalog"]
    assert all(each.startswith("kubectl --context example -n shop patch") for each in commands)


def test_all_of_it_works_by_keyboard(visit):
    page = visit()

    def tab_to(name):
        for _ in range(80):
            page.keyboard.press("Tab")
            if name in page.evaluate("document.activeElement.name || document.activeElement.textContent"):
                return
        raise AssertionError(f"{name} cannot be reached")

    page.get_by_label("Find").focus()
    page.keyboard.type("shop")
    tab_to("Cores")
    page.keyboard.press("Enter")
    assert listed(page)[0] == "shop/catalog"
    tab_to("usually uses")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copy").first).to_be_visible()
    tab_to("Copy")
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Copied")).to_be_focused()


def test_last_weeks_link_opens_the_same_workload_or_says_that_it_is_gone(visit):
    next_week = plans.renamed([("a", "first"), ("b", "second"), ("pay", "checkout")])
    page = visit(next_week, f"#{CHECKOUT}")
    assert page.locator("#ranking tbody:has(details[open]) th").inner_text().strip() == "pay/checkout"
    expect(row(page, CHECKOUT)).to_be_in_viewport()
    expect(visit(next_week, f"#{CATALOG}").get_by_role("alert")).to_contain_text("is not on this page")
    assert listed(visit(next_week, "#?namespace=shop")) == []


def test_a_link_to_a_workload_that_the_filter_hides_shows_it(visit):
    page = visit(address="#?namespace=shop")
    page.locator(".answer.hurts").get_by_role("link", name="pay/checkout").click()
    expect(row(page, CHECKOUT).locator(".plot").first).to_be_in_viewport()


def test_without_scripts_and_in_print_everything_can_be_read(visit):
    page = visit(address=f"#{CHECKOUT}", java_script_enabled=False)
    expect(page.get_by_label("Find")).to_be_hidden()
    assert len(listed(page)) == 11
    row(page, CATALOG).locator("summary").click()
    for anchor in (CHECKOUT, CATALOG):
        assert row(page, anchor).locator("svg.plot").first.bounding_box()["height"] > 100
    assert row(page, CHECKOUT).bounding_box()["height"] > 300

    page = visit(address="#?namespace=pay")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("#ranking .pictures:visible").count() == 3


def test_a_name_with_markup_stays_text(visit):
    page = visit(plans.renamed([(MARKUP, f"{MARKUP}{index}") for index in range(4)]))
    page.get_by_label("Namespace").select_option(index=1)
    assert listed(page) == [f"{MARKUP}/{MARKUP}{index}" for index in range(4)]
    page.locator("#ranking tbody th a").nth(3).click()
    expect(page.locator("#ranking details[open] pre").first).to_contain_text("onerror")
    assert not page.locator("img").count()
    assert "<b>x" in visit(address="#?namespace=%3Cb%3Ex").locator("#filters").inner_text()
