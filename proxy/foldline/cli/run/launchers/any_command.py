"""Any program that reads the base-URL variables of OpenAI's or Anthropic's SDK."""

from foldline.cli.run.launchers.invocation import Changes, Invocation, with_v1

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"


def launch(run: Invocation) -> Changes:
    """Each SDK gets a proxy of its own, so that neither provider is ever sent the other's key."""
    openai = run.variables.get("OPENAI_BASE_URL") or run.variables.get("OPENAI_API_BASE") or OPENAI
    anthropic = run.variables.get("ANTHROPIC_BASE_URL") or ANTHROPIC
    variables = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), run.proxy_to(run.upstream or openai) + "/v1")
    return Changes(run.arguments, variables | {"ANTHROPIC_BASE_URL": run.proxy_to(run.upstream or with_v1(anthropic))})
