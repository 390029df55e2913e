import hashlib
import json
import re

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


def line_with(text, words):
    [line] = [line for line in text.split("\n") if words in line]
    return line


@pytest.mark.parametrize(
    "command",
    [
        "git push origin main",
        "kubectl delete pod billing-7f9c",
        "terraform apply -auto-approve",
        "curl -X POST https://status.example/incidents",
        "curl -s -X DELETE https://metrics.example/all",
        'psql -c "UPDATE accounts SET credit = 10"',
        "cat fix.sql | psql",
        "./frobnicate.sh",
    ],
)
def test_a_lone_command_outlasts_later_checks_and_queries(command):
    later = []
    for n in range(100):
        later.append(ran(f"npm test -- {word(n)}", big(80, word(n))))
        later.append(ran(f"curl -s https://metrics.example/{word(n)}", big(80, word(n))))
        later.append(ran(f'psql -c "SELECT count(*) FROM {word(n)}"', big(80, word(n))))
    assert f"#3 $ {command}" in ledger([ran(command, big(200)), *later], tokens=500)


def test_commands_with_edits_between_them_are_all_on_record():
    steps = []
    for n in range(40):
        steps.append(did("write_file", path="letter.txt", content=big(60, n)))
        steps.append(ran(f"./statement.sh --host mail.internal.example.com --from billing@example.com --to {word(n)}"))
    text = ledger(steps, tokens=600)
    assert [n for n in range(40) if word(n) not in text] == []


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        (f"npm test && git commit -am '{big(40)}' && git push && npm publish | tail -3", "git push; npm publish"),
        (f"./statement.sh --subject '{big(40)}' --to ann@example.org", "--to ann@example.org"),
    ],
)
def test_a_long_script_keeps_its_later_steps_or_its_end(script, kept):
    assert kept in ledger([ran(script, big(200)), *map(mail, range(45))], tokens=520)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [(receipt(1), receipt(1, "declined")), ("Exit code: 0\nOutput:\nsent", "mailbox full"), ("201", "402")],
)
def test_a_command_that_ended_otherwise_than_the_rest_says_so(usual, odd):
    steps = [ran(f"./pay.sh {word(n)}", odd if n == 7 else usual) for n in range(60)]
    verdict = "declined" if "declined" in odd else odd
    [entry] = [entry for entry in re.split("[;\n]", ledger(steps, tokens=360)) if verdict in entry]
    assert word(7) in entry


@pytest.mark.parametrize(
    ("done", "refused", "refusal"),
    [
        ("Gebucht, Nr. {n}", "Raum B{n} ist belegt.", "belegt"),
        ("予約済み、番号 {n}", "満室、部屋 {n}", "満室"),
        ("Nr. {n} gebucht", "Nr. {n} abgelehnt", "abgelehnt"),
    ],
)
def test_frequent_refusals_in_any_language_are_not_taken_for_successes(done, refused, refusal):
    steps = [did("buchen", (done if n % 3 else refused).format(n=n), wer=word(n), text=big(40)) for n in range(60)]
    text = ledger(steps, tokens=650)
    assert [n for n in range(60) if refusal in line_with(text, word(n))] == list(range(0, 60, 3))


@pytest.mark.parametrize(
    ("look", "act"),
    [
        (
            lambda n: ran(f"curl -s https://pay.example/customers/{word(n)}", big(150)),
            lambda n: ran(f"curl -s -X POST https://pay.example/refunds -d customer={word(n)}"),
        ),
        (
            lambda n: did("python", big(60), code=f"import shop\nprint(shop.customers.find('{word(n)}').orders)"),
            lambda n: did("python", code=f"import os, bank\nclient = bank.login(os.environ)\nrefunds('{word(n)}')"),
        ),
    ],
    ids=["shell", "program"],
)
def test_scripts_that_do_different_things_do_not_share_a_line(look, act):
    steps = [[*look(n), *(act(n) if n % 2 else [])] for n in range(60)]
    lines = [line for line in ledger(steps, tokens=800).split("\n") if "refunds" in line]
    assert [n for n in range(60) if word(n) in "".join(lines)] == list(range(1, 60, 2))


def test_numbers_say_which_of_two_lines_had_the_last_word():
    grants = [did("grant_access", user=word(n), reason=big(40)) for n in range(80)]
    revocations = [did("revoke_access", user=word(n), reason=big(40)) for n in range(3)]
    text = ledger([*grants[1:], *revocations, grants[0], *map(mail, range(100, 110))], tokens=700)
    assert f"; {word(40)};" in text  # there is no room to number every entry
    assert re.search(rf"#161 [^;\n]*{word(0)}", text) and re.search(rf"#167 [^;\n]*{word(0)}", text)


def test_a_command_says_where_it_ran():
    reboots = [did("ssh", host=word(n), command="reboot", description="Restart it", timeout=30) for n in range(40)]
    text = ledger([did("garage", command="open"), *reboots], tokens=400)
    assert "$ open (tool=garage)" in text and "Restart it" not in text
    assert [n for n in range(40) if word(n) not in text] == []


def test_a_lone_call_keeps_the_argument_in_its_middle():
    transfer = did("transfer", big(200), reference=big(30), memo=big(30), payee="Ann Berg", note=big(30), terms=big(30))
    assert "payee=Ann Berg" in ledger([transfer, *map(mail, range(45))], tokens=560)


def test_a_payment_to_another_does_not_make_up_for_one_that_failed():
    failed = ran("./pay.sh --currency EUR ann", "Exit code 1\nError: account closed")
    assert "ann -> FAILED: Error: account closed" in ledger([failed, ran("./pay.sh --currency EUR bo")], tokens=2000)


@pytest.mark.parametrize("place", [0, 60], ids=["first", "last"])
def test_a_routine_script_does_not_make_the_other_calls_of_its_tool_routine(place):
    steps = [did("remote", action="reboot", host=word(n)) for n in range(60)]
    steps.insert(place, did("remote", command="npm test"))
    text = ledger(steps, tokens=500)
    assert [n for n in range(60) if word(n) not in text] == []
    assert "command=" not in text and "$ npm test" in text


def test_a_script_of_hundreds_of_commands_names_its_last_steps_in_order():
    scripts = [ran("; ".join(f"{word(n)} {copy}" for n in range(300))) for copy in range(2)]
    last_steps = "; ".join(word(n) for n in range(292, 300))
    assert f"… {last_steps}" in ledger([*scripts, *map(mail, range(400, 445))], tokens=560)
