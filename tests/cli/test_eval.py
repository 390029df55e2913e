"""The models here are scripted: one that answers from what its prompt holds, and a judge that checks for the fact."""

import json
import re

import pytest
from aiohttp import web
from playwright.sync_api import sync_playwright

from foldline.core.errors import InputError
from foldline.evaluation.probes.prompts import DIMENSIONS, KINDS
from tests.cli.running import foldline
from tests.histories import assistant, system, tool_loop, user
from tests.programs import need
from tests.standin import completion, error

FACT = "The port is 5433, <script>document.title = 'run'</script>"
WORK = [system(), user("Fix it."), assistant(), user(FACT), assistant(), user("Read the rest."), *tool_loop(18)]


class Models:
    def __init__(self):
        self.judged = []
        self.verdict = lambda answer: dict.fromkeys(DIMENSIONS, 5 if "5433" in answer else 1)

    async def __call__(self, request, seen):
        last = seen.messages[-1]["content"]
        if "Write four questions" in last:
            probes = {kind: {"question": f"Which port, for {kind}?", "answer": FACT} for kind in KINDS}
            return completion(f"Here they are:\n```json\n{json.dumps(probes)}\n```", 100)
        if answers := re.findall(r'<answer id="(\d+)">\n(.*)\n', last):
            self.judged.append(last)
            return completion(json.dumps({label: self.verdict(answer) for label, answer in answers}), 100)
        if "Which port" in last:
            return completion(FACT if FACT in seen.text else "I do not know.", 100)
        return None


@pytest.fixture
def models(standin):
    standin.window = standin.listed = 7000
    standin.on_side_call = Models()
    return standin.on_side_call


@pytest.fixture
def run(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    (tmp_path / "work.json").write_text(json.dumps(WORK))

    def run(flags="--strategies smart,truncate", model=f"--model model --upstream {standin.url}"):
        ran = foldline(f"eval work.json --context-window 4000 {model} {flags}")
        report = json.loads((tmp_path / "foldline-eval/report.json").read_text())
        return ran, {score["method"]: score for score in report["scores"]}

    return run


def test_a_strategy_that_keeps_the_fact_scores_higher_before_a_blind_judge(run, models, standin):
    ran, scores = run()
    assert {name: score["overall"]["mean"] for name, score in scores.items()} == {
        "smart": 5,
        "truncate": 1,
        "uncompacted": 5,
    }
    assert scores["truncate"]["against_first"] == {"mean": -4, "margin": 0}
    assert scores["smart"]["judged"] == 4 * scores["smart"]["points"] and scores["smart"]["tokens_removed"] > 0.3
    assert 0 < scores["uncompacted"]["points"] < scores["smart"]["points"]
    assert {"1", "2"} <= set(scores["smart"]["by_folds"])
    assert not any(re.search("smart|truncate|compact", prompt) for prompt in models.judged)
    assert len({re.search(r'id="(\d)">\nI do not know', prompt)[1] for prompt in models.judged}) > 1
    assert {seen.headers["authorization"] for seen in standin.side_calls} == {"Bearer sk-test"}
    assert "-4.00 ± 0.00" in ran.stdout and "price unknown" in ran.stderr


def test_an_interrupted_run_resumes_without_paying_twice(run, models, standin):
    async def failing(request, seen):
        return error("The key was revoked.", 401) if len(standin.side_calls) == 12 else await models(request, seen)

    standin.on_side_call = failing
    with pytest.raises(InputError, match=r"HTTP 401: .*revoked"):
        run("--strategies summarize,truncate --parallel 1")
    paid = {seen.raw for seen in standin.side_calls[:11]}
    _, scores = run("--strategies summarize,truncate")
    later = [seen.raw for seen in standin.side_calls[12:]]
    assert len(paid) == 11 and not paid & set(later)
    assert run("--strategies summarize,truncate")[1] == scores
    assert len(standin.side_calls) == 12 + len(later)


def test_a_failing_summary_ends_the_run_instead_of_lowering_a_score(run, models, standin):
    async def no_summaries(request, seen):
        return await models(request, seen) or error("No such model.", 404)

    standin.on_side_call = no_summaries
    with pytest.raises(InputError, match="No such model"):
        run("--strategies summarize")


def test_a_fold_that_went_without_its_summary_is_reported(run, models, standin):
    async def empty_summaries(request, seen):
        return await models(request, seen) or completion("")

    standin.on_side_call = empty_summaries
    assert "summarize: at 1 of 1 points" in run("--strategies summarize --points 1")[0].stdout


@pytest.mark.parametrize("unusable", [{"accuracy": 6}, {"accuracy": True}, {"accuracy": None}, {"accuracy": "good"}])
def test_an_unusable_verdict_is_missing_and_no_score(run, models, unusable):
    models.verdict = lambda answer: dict.fromkeys(DIMENSIONS, 4) | ({} if "5433" in answer else unusable)
    _, scores = run("--strategies smart,truncate --points 1")
    assert (scores["truncate"]["overall"], scores["truncate"]["judged"], scores["truncate"]["missing"]) == (None, 0, 4)
    assert (scores["smart"]["overall"]["mean"], scores["smart"]["missing"]) == (4, 0)


def test_a_server_without_json_schemas_is_asked_in_plain_words(run, models, standin):
    async def plain(request, seen):
        return error("Unknown field.") if "response_format" in seen.body else await models(request, seen)

    standin.on_side_call = plain
    assert run("--strategies smart --points 1")[1]["smart"]["judged"] == 4


def test_anchored_and_regenerated_summaries_are_compared(run, models, standin):
    _, scores = run("--strategies summarize,truncate --summary-modes anchored,regenerate --points 1")
    assert list(scores) == ["summarize anchored", "summarize regenerate", "truncate"]
    for instruction in ("yours is added to it", "Yours replaces the summary"):
        assert any(instruction in seen.text for seen in standin.side_calls)


def test_the_providers_own_compaction_is_chained_and_judged(run, models, standin):
    opaque = {"type": "compaction", "encrypted_content": "opaque"}

    async def responses(request, seen):
        if request.path == "/v1/responses/compact":
            return web.json_response({"output": [opaque]})
        if request.path == "/v1/responses":
            text = "5433" if seen.body["input"][0] == opaque else "It was not compacted."
            message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
            return web.json_response({"output": [message], "usage": {"input_tokens": 500}})
        return None

    standin.on_other = responses
    _, scores = run("--strategies truncate --provider-compact")
    first, second, *_ = (seen.body for seen in standin.others if seen.url.endswith("/compact"))
    assert first["instructions"] == WORK[0]["content"] and first["input"][0] == WORK[1]
    assert [item["type"] for item in second["input"][:3]] == ["compaction", "function_call", "function_call_output"]
    assert scores["provider"]["overall"]["mean"] == 5 and scores["provider"]["tokens_removed"] > 0.8


def test_without_a_model_it_reports_what_is_in_the_prompt_under_that_name(run, standin):
    ran, scores = run(model="")
    assert scores["smart"]["in_prompt"]["user"] == 1 > scores["truncate"]["in_prompt"]["user"]
    assert scores["smart"]["overall"] is None and not standin.side_calls
    assert "still in the prompt" in ran.stdout and "Judged" not in ran.stdout


def test_the_page_shows_every_answer_as_text(run, models, tmp_path):
    chromium = need("chromium", "apt-get install chromium")
    _, scores = run()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.goto((tmp_path / "foldline-eval/report.html").as_uri())
        assert page.locator("script").count() == 0 and page.locator("svg.chart").count() == 2
        assert page.locator("td", has_text="I do not know.").count() == scores["truncate"]["judged"]
        page.locator("summary").first.click()
        assert page.get_by_text(FACT).first.is_visible()
