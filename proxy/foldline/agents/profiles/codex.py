"""Codex. It sends its settings and the project's rules as messages, each in an element of its own.

Each wrapper names the author of a text that Codex adds, and then its tag or a pattern for its first words.
A wrapper with a tag ends at its closing tag. Any other runs to the end of its text block, unless it says otherwise.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` those of a wrapper.
"""

from foldline.agents.profile import Agent, IdField
from foldline.agents.wrappers import REPORT_TOPIC, Wrapper, element

AGENT = Agent(
    "codex",
    # Codex is recognised by the start of its User-Agent, or of a line in its system prompt.
    user_agents=("codex_", "codex-", "Codex "),
    introductions=("You are Codex", "You are a coding agent running in the Codex CLI"),
    # Codex compacts its own history at nine tenths of the 272,000 tokens that its list of models gives as the window.
    compacts_at=244_800,
    # Its id for a conversation is in one of these headers, or else in this field of the body.
    conversation_id_headers=("thread-id", "session-id", "session_id"),
    id_field=IdField(path=("prompt_cache_key",)),
    # `exec` takes JavaScript, which can run commands: `await tools.exec_command({cmd: "ls"})`.
    shell_tools=("exec_command", "shell_command", "exec"),
    wrappers=(
        # "# AGENTS.md instructions for /repo\n\n<INSTRUCTIONS>\nUse tabs.\n</INSTRUCTIONS>"
        Wrapper("instruction", r"# AGENTS\.md instructions", topic="rules", ends_with="</INSTRUCTIONS>"),
        element("instruction", "user_instructions", topic="rules"),
        # `<skill><name>release</name><path>...` has the topic "skill release".
        element("instruction", "skill", starts_with=r"<name>(?P<subject>[^<]{1,200})</name>\s*<path>", topic="skill"),
        # Codex sends a setting again when it changes, so each has a topic, by which the latest replaces the others.
        element("instruction", "collaboration_mode", topic="mode"),
        element("instruction", "permissions instructions", topic="permissions instructions"),
        element("instruction", "skills_instructions", topic="skills_instructions"),
        element("instruction", "apps_instructions", topic="apps_instructions"),
        element("instruction", "plugins_instructions", topic="plugins_instructions"),
        element("instruction", "model_switch", topic="model_switch"),
        element("instruction", "personality_spec", topic="personality_spec"),
        element("instruction", "environment_context"),  # no topic, since a later one holds only what has changed
        element("notice", "turn_aborted"),
        element("notice", "codex_internal_context"),
        element("notice", "recommended_plugins"),
        element("result", "user_shell_command"),
        element("result", "subagent_notification", topic=REPORT_TOPIC),
        # The editor's open files. The person's own words follow the closing heading.
        Wrapper("notice", r"# Context from my IDE setup:", ends_with="## My request for Codex:"),
        # The summary with which Codex has replaced the earlier turns.
        Wrapper("instruction", "Another language model started to solve this problem", topic="summary"),
    ),
    # A person might type these words too, so they count only in a request that is known to be from Codex.
    ambiguous_wrappers=(
        Wrapper("notice", r"Warning: (?:apply_patch was requested|The maximum number of unified exec)"),
    ),
    proposed_plan_tag="proposed_plan",  # in plan mode, the model answers with `<proposed_plan>...</proposed_plan>`
    # "# Plan Mode (Conversational)", or in older releases "# Collaboration Mode: Plan". Only the heading tells, since
    # the text below "# Collaboration Mode: Default" speaks of plan mode too.
    plan_mode_heading=r"# (?:Plan Mode|Collaboration Mode: Plan)\b",
)
