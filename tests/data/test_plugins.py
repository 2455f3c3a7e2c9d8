"""A user's own class, and the user's other files that it imports."""

import pytest

from underspeech import UserError
from underspeech.plugins import code_digest, find, is_same_code

HACK = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'lib'))\n"


@pytest.mark.parametrize(
    ("head", "helper"),
    [
        ("from gains import GAIN", "code/gains.py"),
        ("from .gains import GAIN", "code/gains.py"),
        ("from gains import GAIN", "gains.py"),
        ("import parts.gains\nGAIN = parts.gains.GAIN", "code/parts/gains.py"),
        ("from between import GAIN", "code/gains.py"),
        ("from package import GAIN", "code/package/gains.py"),
        ("def late():\n    import gains\n    return gains.GAIN\nGAIN = late()", "code/gains.py"),
        (HACK + "from gains import GAIN", "lib/gains.py"),
    ],
)
def test_an_edit_of_a_helper_is_noticed_and_takes_effect(folder, head, helper):
    folder.write("code/mine.py", f"{head}\nclass Mine:\n    gain = GAIN\n")
    folder.write("code/between.py", "from gains import GAIN")
    folder.write("code/package/__init__.py", "from .gains import GAIN")
    folder.write(helper, "GAIN = 1")
    before = code_digest("code/mine.py:Mine")
    assert find("extractor", "code/mine.py:Mine", {}).gain == 1
    folder.write(helper, "GAIN = 1  # a comment")
    folder.write("code/unrelated.py", "X = 1")
    assert code_digest("code/mine.py:Mine") == before
    folder.write(helper, "GAIN = 2")
    after = code_digest("code/mine.py:Mine")
    assert not is_same_code(before, after)
    assert is_same_code(before.partition("+")[0], after)  # as a model of format 1 saved it
    assert find("extractor", "code/mine.py:Mine", {}).gain == 2


def test_two_helpers_of_one_name_are_not_mixed_up(folder):
    for name in "ab":
        folder.write(f"{name}/mine.py", "from gains import Mine")
        folder.write(f"{name}/gains.py", f"class Mine:\n    name = '{name}'")
    assert find("extractor", "a/mine.py:Mine", {}).name == "a"
    with pytest.raises(UserError, match="both imported as 'gains'"):
        find("extractor", "b/mine.py:Mine", {})


def test_a_users_file_shadows_none_of_ours(folder):
    folder.write("extract.py", "raise SystemExit")
    folder.write("mine.py", "from extract import Extractor as Mine")
    assert "+" not in code_digest("mine.py:Mine")
    assert find("extractor", "mine.py:Mine", {}).__module__ == "extract.extractor"


@pytest.mark.parametrize(
    ("where", "is_library"), [("module/site-packages", True), ("installed", True), ("my-toolbox", False)]
)
def test_a_library_on_the_path_is_no_part_of_a_plug_ins_code(folder, tmp_path, monkeypatch, where, is_library):
    (tmp_path / "installed/tools-1.dist-info").mkdir(parents=True)
    (tmp_path / where).mkdir(parents=True, exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path / where)
    folder.write("mine.py", "import tools")
    digests = set()
    for version in (1, 2):
        (tmp_path / where / "tools.py").write_text(f"VERSION = {version}")
        digests.add(code_digest("mine.py:Mine"))
    assert len(digests) == (1 if is_library else 2)
