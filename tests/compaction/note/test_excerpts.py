import pytest

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from tests.compaction.note.notes import did, ran, section, word, written
from tests.histories import assistant, big, read, tool_loop, user

CODE = """def total_price(cart):
    subtotal = sum(cart.prices)
    shipping = flat_rate(cart)
    return subtotal + shipping"""
READ = [user("Fix the price."), *did("read", CODE, path="shop.py")]


def test_a_passage_is_a_run_of_lines_under_its_source_without_line_numbers():
    assert f"## shop.py (#3)\n{CODE}\n</past_excerpts>" in written(
        [user(), *did("read", numbered(CODE) + "\nBe careful.", path="shop.py")]
    )


def test_a_line_that_an_edit_replaced_is_left_out_even_if_the_edit_is_not_folded():
    edit = did("edit", path="shop.py", old_str="shipping = flat_rate(cart)", new_str="shipping = by_weight(cart)")
    for text in (written([*READ, *edit]), written(READ, recent=edit)):
        assert "subtotal = sum(cart.prices)" in section(text, "excerpts")
        assert "flat_rate" not in section(text, "excerpts")


def test_an_edit_of_part_of_a_line_outdates_the_line():
    text = written([*READ, *did("edit", path="shop.py", old_str="flat_rate", new_str="by_weight")])
    assert "subtotal = sum(cart.prices)" in section(text, "excerpts")
    assert "flat_rate" not in section(text, "excerpts")


@pytest.mark.parametrize("script", ["s/flat_rate(.*)/0/", "3s|.*= flat_r\\w*|x|g", "/shipping = /d"])
def test_sed_outdates_the_lines_that_its_pattern_names(script):
    excerpts = section(written([*READ, *ran(f"sed -i '{script}' shop.py")]), "excerpts")
    assert "subtotal = sum(cart.prices)" in excerpts and "flat_rate" not in excerpts


@pytest.mark.parametrize("script", ["2d", "s/.*//", "s/flat_rate/x/;2d", "s/flat_rate\\|sum/x/", "/total/,/ship/d"])
def test_a_change_of_unknown_extent_outdates_the_whole_file(script):
    assert "subtotal" not in section(written([*READ, *ran(f"sed -i '{script}' shop.py")]), "excerpts")


def test_a_failed_edit_outdates_nothing():
    edit = did("edit", "Error: not found", path="shop.py", old_str=CODE, new_str="pass")
    assert CODE in written([*READ, *edit])


def test_what_the_recent_steps_show_is_not_repeated():
    text = written(READ, recent=did("read", CODE, path="shop.py"))
    assert "flat_rate" in written(READ) and "flat_rate" not in text


def test_the_passage_that_the_work_is_about_beats_newer_ones():
    history = [*READ, *tool_loop(30), assistant("The fault is in total_price."), user("Go on.")]
    assert CODE in written(history, tokens=2000)


def test_an_edit_is_shown_in_its_place():
    edit = did("edit", path="shop.py", old_str="flat_rate", new_str="by_weight")
    assert CODE.replace("flat_rate", "by_weight") in section(written([*READ, *edit]), "excerpts")


@pytest.mark.parametrize(
    "imports",
    ["import os\nfrom decimal import Decimal", 'import (\n\t"decimal"\n)', "import {\n  Decimal,\n} from 'a';"],
)
def test_imports_are_left_out(imports):
    excerpts = section(written([user(), *did("read", f"{imports}\n\n{CODE}", path="shop.py")]), "excerpts")
    assert CODE in excerpts and "ecimal" not in excerpts


def test_a_long_file_is_cut_between_definitions():
    functions = [CODE.replace("cart", f"cart_number_{n}") for n in range(100)]
    excerpts = section(written([user(), *did("read", "\n\n".join(functions), path="shop.py")], tokens=2000), "excerpts")
    assert 5 < excerpts.count("def ") == sum(function in excerpts for function in functions) < 100


def test_smart_keeps_excerpts_where_pruning_alone_would_fit():
    reads = [*did("read", f"{CODE}\n\n{big(20_000)}", path="shop.py"), *tool_loop(3, 20)]
    conversation = read([user("Fix total_price."), *reads])
    checkpoint = compact(Fold(conversation, Checkpoint(), Budget(20_000, 16_000, 6000), Policy()))
    assert CODE in checkpoint.note


def numbered(code):
    return "\n".join(f"{n:6}\t{line}" for n, line in enumerate(code.split("\n"), 1))


def test_what_the_recent_steps_show_behind_line_numbers_is_not_repeated():
    assert "flat_rate" not in written(READ, recent=did("read", numbered(CODE), path="shop.py"))


def test_the_file_that_is_being_edited_has_an_excerpt_however_long_it_is():
    filler = "\n\n".join(f"def helper_{word(n)}():\n    return {big(40, word(n))!r}" for n in range(300))
    reading = did("read", numbered(f"{filler}\n\n{CODE}"), path="shop.py")
    edit = did("edit", path="shop.py", old_str="flat_rate", new_str="by_weight")
    history = [user("Fix total_price."), *reading, *tool_loop(30)]
    assert "subtotal = sum(cart.prices)" in section(written(history, tokens=1500, recent=edit), "excerpts")


def test_a_folder_is_no_file_to_quote():
    listing = "Here are the files in /srv/shop:\n" + "\n".join(f"/srv/shop/{word(n)}.py" for n in range(9))
    assert section(written([user(), *did("view", listing, path="/srv/shop")]), "excerpts") == ""
