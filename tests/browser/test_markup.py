"""Markup in a name is shown as it is, on every page."""

import json

import pytest
from playwright.sync_api import expect

from tests import traces, vendor_files
from tests.browser.driver import Timeline, open_tab

MARKUP = "<img src=x class=own><a href=x class=own>**b**</a>"
TUNING = {"key": [MARKUP], "configs_timings": [[{"kwargs": {MARKUP: 1}}, [2, 1, 3]]]}


def marked(document, *names):
    text = document if isinstance(document, str) else json.dumps(document)
    for name in names:
        assert name in text
        text = text.replace(name, name + MARKUP)
    return text


CASES = {
    "trace.json": marked(traces.kineto(), "gemm", "aten::mm", "aten::to", "python", "float"),
    "memory_info.json": marked(vendor_files.overflowing(), "tile", "kernel.py", "available!"),
    "kernel_details.csv": marked(vendor_files.KERNEL_DETAILS, "MatMul", "Cast"),
    "add.autotune.json": json.dumps(TUNING),
}


def is_inert(page):
    return page.locator("#shell img[src=x], .own, svg a:not(.modebar-btn)").count() == 0


@pytest.mark.parametrize("name", CASES)
def test_no_page_takes_a_name_for_markup(visit, write, name):
    page = visit("open", write(CASES[name], f"<img src=x class=own>{name}"))
    expect(page.locator(".tab.current")).to_be_visible()
    shown = ""
    for title in page.locator(".tab").all_inner_texts()[1:]:  # after Open
        open_tab(page, title)
        page.wait_for_load_state("networkidle")
        expect(page.locator(".js-plotly-plot:not(:has(.main-svg))")).to_have_count(0)
        assert is_inert(page), title
        shown += page.locator("#shell").text_content()
    assert "class=own>**b**" in shown or "%tile<img" in shown  # a buffer's name ends at `=`


def test_nor_does_a_tooltip_or_a_panel(visit, write):
    timeline = Timeline(visit("open", write(CASES["trace.json"])))
    timeline.page.mouse.move(*timeline.point("Stream 7", 50_000))
    expect(timeline.page.get_by_text("gemm<img").first).to_be_visible()
    assert is_inert(timeline.page)
    timeline.click("Stream 7", 50_000)
    expect(timeline.page.locator("#slice-panel")).to_contain_text("gemm" + MARKUP)
    assert is_inert(timeline.page)
