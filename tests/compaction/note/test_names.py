import json
from hashlib import sha1

import pytest

from tests.compaction.note.notes import did, ran, section, word, written
from tests.histories import big, user


def names_after(step):
    """Each name is in the middle of a result that is too long to be quoted."""
    return section(written([user(), *step], tokens=600), "names")


def buried(text):
    return f"{big(900, 'a')}\n{text}\n{big(900, 'b')}"


def test_ids_from_records_stay_under_the_call_that_gave_them():
    record = json.dumps({"order": "#W4967593", "items": ["4168944673"], "paid": "gift_card_4332117"})
    label, _, found = names_after(did("get_order", buried(record), who="me")).partition(": ")
    assert (label, set(found.split())) == ("#3 get_order(who=me)", {"#W4967593", "4168944673", "gift_card_4332117"})


@pytest.mark.parametrize("name", ["größe_prüfen", "114-3941689-8772232", "9400111899223197428490"])
def test_a_name_is_kept_whole(name):
    assert name in names_after(did("lookup", buried(f"订单{name}。"), key=1)).split()


def test_a_librarys_names_are_left_out():
    code = buried("func fareTotal() float64 { bytes.NewBuffer(depot.OpenLedger()) }")
    names = names_after(ran("git show", f'import (\n\t"bytes"\n)\n{code}'))
    assert set(names.partition(": ")[2].split()) == {"fareTotal", "OpenLedger"}


def test_greps_line_numbers_are_no_part_of_a_name():
    assert names_after(ran("grep -r -A1 x .", buried("fares.go-234- x"))) == "elsewhere: fares.go\n"


def test_the_ids_in_an_agents_wrapping_are_no_names():
    names = names_after(ran("make", f"Chunk ID: d7198b\nWall time: 1.5 seconds\nOutput:\n{buried('retry_budget')}"))
    assert "retry_budget" in names
    assert "d7198b" not in names


def test_an_address_in_memory_is_no_name():
    assert names_after(ran("pytest", buried("<fare_table at 0x7e9773365c10>"))) == "elsewhere: fare_table\n"


def test_a_clients_token_counter_is_no_name():
    history = [user(), *ran("make", buried("retry_budget")), user("<system-reminder>14949350 left</system-reminder>")]
    assert section(written(history, tokens=600), "names") == "elsewhere: retry_budget\n"


@pytest.mark.parametrize("line", ["./docs/{}.rst", "-rw-r--r-- 1 me me 120 Jan 5 {}.rst", "│   ├── {}.rst"])
def test_a_folders_listing_gives_no_names(line):
    assert names_after(ran("ls", "\n".join(line.format(word(n)) for n in range(200)))) == ""


def test_names_leave_most_of_a_note_to_the_files_themselves():
    code = "\n\n".join(f"def load_{word(n)}():\n    return fetch_{word(n)}(limit_{word(n)})" for n in range(500))
    text = written([user(), *did("read", code, path="a.py")], tokens=4000)
    assert 0 < len(section(text, "names")) < len(section(text, "excerpts")) / 4


def test_hashes_do_not_crowd_out_names_that_take_fewer_tokens():
    hashes = [sha1(bytes([n])).hexdigest()[:12] for n in range(100)]
    names = [f"maximum_{noun}_count" for noun in ("order", "ticket", "train", "seat", "fare")]
    listed = names_after(ran("make", buried(" ".join(hashes + names)))).split()
    assert set(names) <= set(listed)
    assert not set(hashes) <= set(listed)


def test_the_file_with_the_most_hits_in_a_search_is_listed_first():
    hits = [f"{word(n)}.go:1: x" for n in range(200)] + [f"zone_fares.go:{n}: x" for n in range(20)]
    assert names_after(ran("grep -rn x", buried("\n".join(hits)))).split()[1] == "zone_fares.go"


@pytest.mark.parametrize("separator", [" ", ",", ",paid\n"])
def test_a_result_that_is_too_long_to_read_gives_whole_names_whatever_separates_them(separator):
    invoices = [f"INV-{number}" for number in range(100_000, 104_000)]
    _label, _, found = names_after(did("get_invoices", separator.join(invoices), year=2025)).partition(": ")
    assert found.split()
    assert set(found.split()) <= set(invoices)


@pytest.mark.parametrize("line", ["INV-{:04}", "user{}@example.com"])
def test_a_list_with_one_id_on_each_line_is_no_folders_listing(line):
    ids = [line.format(n) for n in range(200)]
    assert len(set(ids) & set(names_after(did("list_overdue", "\n".join(ids))).split())) >= 10
