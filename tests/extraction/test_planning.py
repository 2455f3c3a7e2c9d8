"""Planning a stream does no work that it can do without."""

import shutil

from support.media import write_glove

from underspeech.paths import VOUCHERS


def test_inputs_are_digested_only_where_there_is_a_voucher_to_compare_them_with(folder):
    folder.table([{"id": "a", "text": "the"}])
    write_glove(folder, ["the"])

    def current_and_digested():
        plan = folder.planner().stream("d", "glove")
        return plan.is_current, "inputs_digest" in vars(plan)

    assert current_and_digested() == (False, False)
    folder.stream("glove")
    assert current_and_digested() == (True, True)
    shutil.rmtree(VOUCHERS)
    assert current_and_digested() == (True, False)
