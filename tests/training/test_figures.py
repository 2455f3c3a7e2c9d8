from urllib.parse import unquote
from xml.etree import ElementTree

from bs4 import BeautifulSoup

from train.report.figures import Figures, new_axes

NAMES = ["</svg><script>", r"$5 or $\oops", 'url(#a) id="b"', "怒り"]


def test_a_saved_figure_is_a_whole_file_whose_text_stays_text():
    axes = new_axes("share\x07")
    axes.barh(NAMES, [1, 2, 3, 4])
    chart = Figures().add(axes, "Shares", "../a b/c")
    saved = ElementTree.fromstring(unquote(chart.address.partition(",")[2]))
    assert {*NAMES, "share"} <= {text.text for text in saved.findall(".//{*}text")}
    assert set(NAMES) <= {text.text for text in BeautifulSoup(chart.svg, "html.parser")("text")}
    assert chart.file_name == "a-b-c.svg"
