from tests.cli.run.launchers.launching import FIRST, OWN, SECOND


def test_each_sdk_reaches_its_own_provider(launching):
    upstreams, arguments, variables = launching("python app.py --fast")
    assert upstreams == ["https://api.openai.com/v1", "https://api.anthropic.com/v1"]
    assert arguments == ["app.py", "--fast"]
    openai = f"{FIRST}/v1"
    assert variables == {"OPENAI_BASE_URL": openai, "OPENAI_API_BASE": openai, "ANTHROPIC_BASE_URL": SECOND}


def test_the_users_variables_name_the_providers(launching):
    variables = {"OPENAI_API_BASE": OWN, "ANTHROPIC_BASE_URL": "https://own.example/claude/"}
    assert launching("app", variables).upstreams == [OWN, "https://own.example/claude/v1"]


def test_the_upstream_flag_serves_both_sdks(launching):
    assert launching("app", {"OPENAI_BASE_URL": "https://unused.example"}, upstream=OWN).upstreams == [OWN]
