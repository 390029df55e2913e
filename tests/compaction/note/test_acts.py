import hashlib
import json

import pytest

from tests.compaction.note.notes import did, ran, section, word, written
from tests.histories import assistant, big, user


def ledger(steps, tokens):
    return section(written([user("Do it."), *(m for step in steps for m in step)], tokens=tokens), "ledger")


def receipt(n, status="sent"):
    return json.dumps({"status": status, "hash": hashlib.sha256(bytes(n)).hexdigest()})


def mail(n):
    return did("send_mail", receipt(n), to=f"{word(n)}@example.org", subject="Overdue", body=big(90, word(n + 500)))


def test_like_calls_share_a_line_that_says_what_differs():
    text = ledger(map(mail, range(45)), tokens=600)
    assert f"× send_mail(to=…, subject=Overdue, body=…) -> status=sent; each by to: {word(0)}@example.org; " in text
    assert all(f"{word(n)}@example.org" in text for n in range(45))


@pytest.mark.parametrize(
    "payout",
    [
        lambda n: did("pay", receipt(n), payee={"name": word(n), "bank": "Nord"}, amount=n + 0.5, note=big(60)),
        lambda n: did("http", receipt(n), method="POST", url=f"https://bank.example/v1/accounts/{word(n)}/payouts"),
        lambda n: did("add_to_list", receipt(n), name=word(n), list="paid"),
        lambda n: ran(f"""curl -s -X POST https://bank.example/v1/payouts -d '{{"payee": "{word(n)}", "fee": 0}}'"""),
        lambda n: ran(f"cd /srv/bank && ./pay.sh {word(n)} --confirm", big(50)),
    ],
    ids=["nested", "address", "sounds like a read", "curl", "script"],
)
def test_every_payout_is_on_record_before_any_lookup_is(payout):
    steps = [[*did("get_account", big(40), id=n), *payout(n)] for n in range(240)]
    text = ledger(steps, tokens=2500)
    assert [n for n in range(240) if word(n) not in text] == []


@pytest.mark.parametrize(
    "act",
    [
        lambda n: did("send_file", path="terms.pdf", to=word(n)),
        lambda n: did("upload_file", file_path=f"{word(n)}.pdf"),
        lambda n: did("reply_in_thread", file="terms.pdf", text="Here you are.", to=word(n)),
        lambda n: did("send_email", to=word(n), body="Here you are.", file="terms.pdf"),
        lambda n: did("api_request", method="DELETE", path=f"/v1/users/{word(n)}"),
        lambda n: did("api_request", method="POST", path="/v1/refunds", body=word(n)),
        lambda n: did("set_global_flag", name=word(n)),
    ],
)
def test_an_act_is_not_taken_for_work_on_files(act):
    text = ledger(map(act, range(40)), tokens=500)
    assert "Files" not in text
    assert [n for n in range(40) if word(n) not in text] == []


def test_a_call_that_ended_otherwise_than_the_rest_says_so():
    steps = [did("pay", receipt(n, "declined" if n == 7 else "paid"), to=word(n), memo=big(60)) for n in range(60)]
    assert f"{word(7)}, status=declined;" in ledger(steps, tokens=450)


def test_changed_files_of_one_name_are_told_apart_by_their_folders():
    steps = [did("write_file", path=f"/srv/shop/src/app/{word(n)}/page.tsx", content=big(90)) for n in range(30)]
    text = ledger(steps, tokens=400)
    assert [n for n in range(30) if f"{word(n)}/page.tsx" not in text] == []
    assert "created page.tsx" not in ledger(steps, tokens=2000)


def test_failures_are_not_taken_for_successes():
    steps = [did("refund", "Error: over the limit" if n % 5 == 0 else receipt(n), order=word(n)) for n in range(50)]
    lines = ledger(steps, tokens=400).split("\n")
    for n in range(50):
        [line] = [line for line in lines if word(n) in line]
        assert ("FAILED" in line) == (n % 5 == 0)


def test_a_setting_that_went_to_and_fro_ends_as_it_was_left():
    steps = [did("set_light", state=state) for state in ["on", "off"] * 40 + ["on"]]
    text = ledger(steps, tokens=170)
    assert text.rindex("on") > text.rindex("off")


def test_where_not_even_that_fits_the_oldest_are_counted():
    text = written([user("Do it."), *(m for n in range(300) for m in mail(n))], tokens=600)
    shown = section(text, "ledger").count("@example.org")
    missing = 300 - shown
    assert shown > 50 and word(299) in text
    assert f"may have changed something: {missing} (send_mail {missing}), at #2-{2 * missing + 1}" in text


def test_many_words_and_many_acts_each_get_room():
    history = [m for n in range(150) for m in (user(f"Write to {word(n + 200)} soon."), *mail(n), assistant())]
    text = written(history, tokens=1600)
    assert section(text, "ledger").count("@example.org") > 50 and text.count(" user] ") > 50


@pytest.mark.parametrize("tokens", [150, 4000])
def test_the_id_of_what_a_call_made_stays(tokens):
    made = json.dumps({"title": big(900, "a"), "identifier": "ENG-4417", "description": big(900, "b")})
    assert "ENG-4417" in ledger([did("mcp__tracker__create_issue", made, title="Fix the fares")], tokens)


def test_the_id_of_a_part_is_not_taken_for_that_of_the_whole():
    made = json.dumps({"memo": big(300), "items": [{"id": "P-1"}], "id": "O-2", "terms": big(300, "b")})
    text = ledger([did("place_order", made)], tokens=150)
    assert "id=O-2" in text and "P-1" not in text


def test_a_call_is_known_by_whom_it_was_for_and_not_by_its_amount_or_nonce():
    steps = [did("pay", idempotency_key=f"{n * 7919:032x}", amount=n + 0.5, payee=word(n)) for n in range(100)]
    text = ledger(steps, tokens=650)
    assert all(word(n) in text for n in range(100))


def test_a_call_that_takes_two_fields_to_tell_apart_has_both():
    billed = [(word(n), month) for n in range(8) for month in ("Jan", "Feb", "Mar", "Apr", "May")]
    text = ledger([did("bill", receipt(0), customer=who, month=month, memo=big(60)) for who, month in billed], 420)
    assert all(f"{who}, {month}" in text or f"customer={who}, month={month}" in text for who, month in billed)


@pytest.mark.parametrize(
    "letter",
    [
        "いつもお世話になっております。来週の定例会議は本社三階の大会議室に変更となりました。{}様のご出席をお待ちしております。",
        "您好！本公司下周的例会改在总部三楼的大会议室举行，请提前十分钟到场并带好相关材料。{}，期待您的光临，如有疑问请与行政部联系。",
    ],
)
def test_what_differs_is_found_in_a_script_without_spaces(letter):
    names = [first + second for first in "山田中村井" for second in "本川島野口原"]
    text = ledger([did("push", text=letter.format(name)) for name in names], tokens=900)
    assert [name for name in names if name not in text] == []


def test_a_verdict_below_the_first_line_of_a_receipt_is_kept():
    verdicts = ["bounced" if n == 3 else "delivered" for n in range(40)]
    steps = [did("mail", f"Queued\nid: {n}\nstate: {verdicts[n]}", to=word(n), body=big(60)) for n in range(40)]
    [entry] = [entry for entry in ledger(steps, tokens=450).split(";") if "bounced" in entry]
    assert word(3) in entry


def test_arguments_that_come_as_json_in_a_string_are_compared_by_field():
    fields = [{"text": big(200), "owner": word(n), "footer": big(200)} for n in range(40)]
    text = ledger([did("execute", slug="NEW_TICKET", payload=json.dumps(each)) for each in fields], tokens=450)
    assert [n for n in range(40) if word(n) not in text] == []


def test_a_call_that_is_told_in_full_still_says_whom_it_was_for():
    before = {"subject": big(30), "preview": big(30)}
    after = {"html": big(90), "footer": big(30)}
    text = ledger([did("send_mail", **before, to=word(n), **after) for n in range(12)], tokens=900)
    assert [n for n in range(12) if word(n) not in text] == []


@pytest.mark.parametrize(
    "act",
    [
        lambda n: did("send_mail", **{f"option_{k}": "on" for k in range(14)}, to=word(n)),
        lambda n: ran(f"cat letter.txt | mail -s Notice {word(n)}@example.org"),
    ],
    ids=["many arguments", "pipe"],
)
def test_the_recipient_may_come_last(act):
    text = ledger(map(act, range(40)), tokens=600)
    assert [n for n in range(40) if word(n) not in text] == []


@pytest.mark.parametrize("tokens", [450, 3000])
@pytest.mark.parametrize("each", [36, 12])
@pytest.mark.parametrize(
    "item", [lambda n: {"amount": n, "memo": big(40, n), "to": word(n)}, lambda n: f"{word(n)}@example.org"]
)
def test_a_call_on_a_whole_list_names_every_item(item, each, tokens):
    steps = [did("pay_all", items=[item(n) for n in range(first, first + each)]) for first in range(0, 36, each)]
    text = ledger(steps, tokens)
    assert [n for n in range(36) if word(n) not in text] == []


def test_a_list_that_is_too_long_to_name_is_counted():
    text = ledger([did("invite", people=[word(n) for n in range(300)])], tokens=600)
    assert "300 items: " in text and "250 more" in text
