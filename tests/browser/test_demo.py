from playwright.sync_api import expect

from tests.browser.driver import Timeline


def test_the_demo_shows_a_simulated_launch_with_its_arguments_and_line(visit):
    timeline = Timeline(visit("demo"))
    expect(timeline.page.locator("#top-bar .evidence")).to_have_text("simulated")
    timeline.page.fill("#search", "scale_add")
    timeline.page.press("#search", "Enter")
    timeline.shows("scale_add")
    for text in ("1024 × 4096", "bf16", "workloads/pipeline.py:", "topsLaunchKernel", "12 × 1 × 1"):
        expect(timeline.page.locator("#slice-panel")).to_contain_text(text)
