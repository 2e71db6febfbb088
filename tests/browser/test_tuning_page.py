from pathlib import Path

from playwright.sync_api import expect

from tests.browser.driver import Timeline, card, open_tab

SCRIPT = """
import numpy as np
import triton
from kernels import add_kernel

x = np.ones(65536, "f4")
configs = [triton.Config({"BLOCK": n}) for n in (128, 2048, 32768)]
tuned = triton.autotune(configs, ["n"])(add_kernel)
tuned[lambda meta: (x.size // meta["BLOCK"],)](x, x, x.copy(), x.size)
"""


def test_from_a_rejected_configuration_to_its_pipes_and_its_plan(visit, write):
    write((Path(__file__).parents[1] / "triton" / "kernels.py").read_text(), "kernels.py")
    page = visit("run", "--open", script=write(SCRIPT, "tune.py"))
    timeline = Timeline(page)
    timeline.press("/", "_", "Enter")
    expect(page.locator("#slice-panel")).to_contain_text("multibufferTrue (modelled)")
    open_tab(page, "Tuning")
    expect(page.locator(".verdict")).to_contain_text("estimates made before compilation")
    expect(page.get_by_text("Winner:")).to_contain_text("BLOCK: 2048")
    card(page, "tuning").get_by_text("ub overflow").click()
    expect(card(page, "lines")).to_contain_text("x = tl.load(")
    timeline.drawn()
    page.get_by_text("Memory plan").click()
    expect(page.locator(".verdict")).to_contain_text("UB overflows by 64 KiB")
