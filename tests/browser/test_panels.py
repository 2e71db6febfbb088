from playwright.sync_api import expect

from tests.browser.driver import Timeline
from tests.traces import span


def test_hover_click_and_walk_the_links(timeline):
    page, panel = timeline.page, timeline.page.locator("#slice-panel")
    page.mouse.move(*timeline.point("Stream 7", 50_000))
    expect(page.locator(".hover-card")).to_contain_text("gemm40 µs")
    timeline.click("Stream 7", 50_000)
    expect(panel.locator("section", has_text="Explicit arguments")).to_contain_text("64 × 32")
    expect(panel.locator("section", has_text="Implicit arguments")).to_contain_text("8 × 2 × 1")
    panel.get_by_role("button", name="aten::mm").click()
    timeline.shows("aten::mm")
    panel.get_by_role("button", name="gemm").click()
    timeline.shows("gemm")
    timeline.press("[")
    timeline.shows("cudaLaunchKernel")


def test_a_range_gives_statistics_events_and_a_csv(timeline):
    page = timeline.page
    timeline.drag(
        timeline.point("Stream 7", 65_000), timeline.point("Stream 9", 90_000), shift=True
    )
    expect(page.locator("#range-summary")).to_contain_text("1 on derived lanes")
    expect(page.locator("#by-name .ag-row", has_text="relu")).to_contain_text("10 µs")
    rows = timeline.downloaded_rows("#range-csv")
    assert [(row["name"][:11], row["stream"], row["duration_ns"]) for row in rows] == [
        ("gemm", "7", "40000"),
        ("relu", "7", "10000"),
        ("step", "7", "70000"),
        ("Memcpy DtoH", "9", "25000"),
    ]

    page.get_by_text("Events", exact=True).click()
    page.locator("#event-list .ag-header-cell", has_text="Duration").click()
    first = page.locator("#event-list .ag-row[row-index='1'] [col-id=name]")
    expect(first).to_have_text("gemm")
    first.click()
    timeline.shows("gemm")
    page.fill("#range-filter", "d2h")
    expect(page.locator("#range-summary")).to_contain_text("1 slice in")
    assert [row["bytes"] for row in timeline.downloaded_rows("#range-csv")] == ["5000"]


def test_the_menu_exports_the_window_or_everything(timeline):
    timeline.click("Stream 9", 90_000)
    timeline.press("f")
    for scope, count in (("selection", 1), ("window", 3), ("everything", 14)):
        timeline.page.click("#export .dropdown-toggle")
        assert (
            len(timeline.downloaded_rows(f"#export [data-export=flat-csv][data-scope={scope}]"))
            == count
        )
        expect(timeline.page.locator("#export .dropdown-menu")).to_be_hidden()


def test_markup_in_a_name_stays_text(visit, write):
    name = "<img src=x onerror=console.error(1)>"
    timeline = Timeline(visit("open", write([span(name, 0, 10, name, name, args={name: name})])))
    timeline.press("/", "i", "Enter")
    timeline.shows(name)
    timeline.drag((500, 112), (900, 112))
    expect(timeline.page.locator("#by-name .ag-row")).to_contain_text(name)
    expect(timeline.page.locator("#page img")).to_have_count(0)
