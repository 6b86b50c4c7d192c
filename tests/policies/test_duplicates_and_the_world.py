"""Under `consecutive`, a twin is a duplicate for as long as its elder's effect stands."""

import pytest

from policies.values.envelope import Status
from tests.support.replies import PROSE, blocks
from tests.support.simulated_run import Failure, SimulatedRun, tool

OK, DUPLICATE = Status.OK, Status.DUPLICATE
TEXT = f"retries = 3\n{PROSE}\nlimit = 10\n"
FILE = ("write_file", {"path": "a.py", "content": TEXT, "encoding": "utf-8"})
TICKET = ("update_ticket", {"id": 7, "status": "open", "reason": "The customer wrote again."})
EDIT = ("edit_file", {"path": "a.py", "old_string": "import os", "new_string": "import os, re"})
FLAG = ("enable_flag", {"flag": "beta"})


def write(run, name, arguments, reply="ok"):
    return run.call(tool(name, "mutation"), arguments, reply).status


@pytest.mark.parametrize(
    ("written", "asked", "shown", "status"),
    [
        (FILE, {"path": "a.py"}, "retries = 5\n", OK),
        (FILE, {"path": "a.py"}, TEXT.replace("= 3", "= 5"), OK),
        (FILE, {"path": "a.py"}, f"{TEXT}extra = 1\n", OK),
        (FILE, {"path": "a.py"}, {"content": "other"}, OK),
        (FILE, {"file": "a.py"}, blocks("other"), OK),
        (FILE, {"path": "a.py"}, Failure("No such file", Status.NOT_FOUND), OK),
        (FILE, {"path": "a.py"}, TEXT, DUPLICATE),
        (FILE, {"path": "a.py"}, {"content": TEXT, "size": 9}, DUPLICATE),
        (FILE, {"path": "a.py"}, blocks(f"1\t{TEXT}"), DUPLICATE),
        (FILE, {"path": "b.py"}, "other", DUPLICATE),
        (FILE, {"path": "a.py"}, Failure("Down", Status.UNAVAILABLE), DUPLICATE),
        (TICKET, {"id": 7}, {"id": 7, "status": "closed"}, OK),
        (TICKET, {"ticket": 7}, {"ticket": {"state": "closed"}}, OK),
        (TICKET, {"id": 7}, "Ticket 7 is closed", OK),
        (TICKET, {"id": 7}, {"id": 7, "status": "open", "views": 9}, DUPLICATE),
        (TICKET, {"id": 7}, "Ticket 7 is open since May", DUPLICATE),
        (TICKET, {"id": 8}, {"id": 8, "status": "closed"}, DUPLICATE),
        (TICKET, {"id": 7}, {"status": "success", "data": {"status": "Open"}}, DUPLICATE),
        (EDIT, {"path": "a.py"}, "import os\nprint(1)", OK),
        (EDIT, {"path": "a.py"}, "1→import os, re\n2→print(1)", DUPLICATE),
        (EDIT, {"path": "a.py"}, "No problems found", DUPLICATE),
        (("write_file", {"path": "a", "text": "x", "append": True}), {"path": "a"}, "y", DUPLICATE),
        (("update_stock", {"sku": "a", "count": -5}), {"sku": "a"}, {"count": 95}, DUPLICATE),
        (("scale_app", {"app": "a", "replicas": 3}), {"app": "a"}, {"spec": {"replicas": 1}}, OK),
        (FLAG, {"flag": "beta"}, {"enabled": False}, OK),
        (FLAG, {"flag": "beta"}, {"enabled": True}, DUPLICATE),
        (("close_ticket", {"id": 7}), {"id": 7}, {"status": "open"}, OK),
        (("close_ticket", {"id": 7}), {"id": 7}, {"status": "closed"}, DUPLICATE),
        (("delete_file", {"path": "a"}), {"path": "a"}, "text", OK),
        (("delete_file", {"path": "a"}), {"path": "a"}, Failure("No such file"), DUPLICATE),
        (("set_theme", {"theme": "dark"}), {}, {"theme": "light"}, OK),
        (("set_theme", {"theme": "dark"}), {}, {"theme": "dark"}, DUPLICATE),
        (("append_row", {"sheet": "s", "row": "a,b"}), {"sheet": "s"}, "x,y", DUPLICATE),
        (("trigger_build", {"id": 7, "branch": "main"}), {"id": 7}, "running", DUPLICATE),
    ],
)
def test_a_write_is_wanted_again_once_a_read_shows_it_undone(written, asked, shown, status):
    run = SimulatedRun()
    write(run, *written)
    run.call(tool("read"), asked, shown)

    assert write(run, *written) is status
    assert write(run, *written) is not OK


@pytest.mark.parametrize(("later", "status"), [(False, OK), (True, DUPLICATE)])
def test_so_is_a_switch_whose_thing_reads_differently_afterwards(later, status):
    run = SimulatedRun()
    write(run, *FLAG)
    for enabled in (True, later):
        run.call(tool("get_flag"), {"flag": "beta"}, {"enabled": enabled})

    assert write(run, *FLAG) is status


@pytest.mark.parametrize(("printed", "status"), [("", OK), ("a.py", DUPLICATE)])
def test_a_command_that_changed_something_may_have_undone_a_write(printed, status):
    run = SimulatedRun()
    write(run, *FILE)
    run.call(tool("sandbox", "compute"), {"command": "do it"}, printed)

    assert write(run, *FILE) is status


def test_a_row_is_appended_once_though_its_reply_and_its_page_change():
    run = SimulatedRun()
    write(run, "append_row", {"row": "a"}, "Row 7 added")
    for n in range(2):
        run.call(tool("read"), {}, f"{7 + n} rows")

    assert write(run, "append_row", {"row": "a"}, "Row 8 added") is DUPLICATE


@pytest.mark.parametrize(
    "stretch",
    [
        [("create_issue", {"title": title}) for title in "abcdefghijkl"],
        [("append_row", {"row": n}) for n in range(3)],
        [(name, {"n": n}) for n in range(3) for name in ("create_user", "add_member")],
        [(name, {"n": n}) for n in range(3) for name in ("create_page", "update_page")],
    ],
    ids=["creates", "rows", "mixed", "with updates"],
)
def test_a_stretch_of_creates_that_is_replayed_makes_nothing_again(stretch):
    run = SimulatedRun()
    assert {write(run, *call) for call in stretch} == {OK}

    replayed = [write(run, *call) for call in stretch]

    assert replayed == [OK if name == "update_page" else DUPLICATE for name, _ in stretch]
    assert write(run, "create_issue", {"title": "the next"}) is OK


@pytest.mark.parametrize(
    ("made", "between"),
    [
        ("create_folder", "delete_folder"),
        ("create_folder", "rename_folder"),
        ("create_folder", "bash"),
        ("create_or_update_file", "create_file"),
        ("create_deployment", "update_file"),
        ("create_snapshot", "write_file"),
        ("add_label", "set_labels"),
        ("add_to_cart", "checkout"),
    ],
)
def test_what_may_have_been_undone_can_be_made_again(made, between):
    run = SimulatedRun()

    assert [write(run, name, {"name": "a"}) for name in (made, between, made)] == [OK] * 3


def test_a_create_that_answered_with_an_error_is_made_once_its_cause_is_mended():
    run = SimulatedRun()
    write(run, "add_slide", {"title": "a"}, {"error": "No presentation is loaded"})
    write(run, "create_presentation", {"name": "p"})

    assert write(run, "add_slide", {"title": "a"}) is OK


def test_a_setting_goes_by_order_alone():
    run = SimulatedRun(policy={"tiers": {"mutation": {"follow_effects": False}}})
    write(run, *FILE)
    run.call(tool("read"), {"path": "a.py"}, "other")

    assert write(run, *FILE) is DUPLICATE
    assert [write(run, "create_issue", {"title": title}) for title in "aba"] == [OK] * 3
