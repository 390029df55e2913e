"""Claude Code. It wraps nearly all that it adds in `<system-reminder>`, so the first words tell what each one is.

`Wrapper(author, pattern)` gives an author to a text that starts with the pattern. `element(author, tag, pattern)` does
so for `<tag>...</tag>`, if its content starts with the pattern. A later instruction with the same `topic` replaces an
earlier one, and instructions without a topic all stay in force. A wrapper's text ends where its `cut_off_at` matches.
If several wrappers of a list match a text, the first counts.

A wrapper with a tag ends at its closing tag. Any other runs to the end of its text block, unless it says otherwise.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` the other fields of a wrapper.
"""

from foldline.agents.profile import Agent, IdField
from foldline.agents.wrappers import REPORT_TOPIC, Wrapper, element

_REMINDER = "system-reminder"

# What Claude Code writes before and after a message that the person typed while the model was at work, as in "The user
# sent a new message while you were working:\nUse tabs.\n\nIMPORTANT: After completing your current task, ...".
_BEFORE_TYPED_WORDS = r"The user sent (?:a new message while you were working|the following message):\s"
_AFTER_TYPED_WORDS = (
    r"\n\n(?:This is how Claude Code surfaces|IMPORTANT: After completing your current|Please address this mess)"
)
_TYPED_DURING_WORK = Wrapper("person", _BEFORE_TYPED_WORDS, tag=_REMINDER, cut_off_at=_AFTER_TYPED_WORDS)

# A background task reports in a `<task-notification>`, alone or below this heading. Either may be inside a reminder.
_NOT_THE_USER = r"\[SYSTEM NOTIFICATION - NOT USER INPUT\]"
_START_OF_A_REPORT = rf"{_NOT_THE_USER}|[^<]{{0,200}}<task-notification>"
_REPORT_IN_A_REMINDER = element("result", _REMINDER, _START_OF_A_REPORT, topic=REPORT_TOPIC)

# "Contents of /repo/db/CLAUDE.md (project instructions):". The path joins the topic, so each file replaces only itself.
_RULES_FILE = r"Contents of (?P<subject>[^\n]{1,500}?\.md)(?: \([^\n]{1,200}\))?:"
# The project's rules at the start of a history: "As you answer the user's questions, ...\n# claudeMd".
_PROJECT_RULES = r"Codebase and user instructions|As you answer[^\n]*\n+# claudeMd"
# "Base directory for this skill: /skills/release". The last folder, which is the skill's name, joins the topic.
_SKILL = r"Base directory for this skill: [^\n]*?(?P<subject>[^\n/\\]{1,200})\n"
# In plan mode the model may edit nothing. "## Exited Plan Mode" lifts that ban.
_MODE_CHANGE = r"## (?:Exited|Re-entering) Plan Mode|Plan mode is active\. The user"
# Claude Code announces its tools, skills, sub-agents and git attribution only once, so that must outlast a fold.
_ANNOUNCEMENT = (
    "The following (?:deferred tools are now|skills are) available|Available agent types|Attribution for git"
)

AGENT = Agent(
    "claude",
    user_agents=("claude-cli/",),
    introductions=("You are Claude Code", "You are a Claude agent, built on", "x-anthropic-billing-header: cc_version"),
    # The line "x-anthropic-billing-header: cc_version=2.1.0.a77; cc_entrypoint=cli; cch=0001f;" differs by request.
    # So it is left out of the system prompt's hash, which is stored with a summary.
    volatile_prompt_part=r"x-anthropic-billing-header:(?: \w+=[^;\s]*;)*",
    # Only the reports use this, to work out what a conversation would have cost without Foldline.
    compacts_at=167_000,  # tokens; it takes the window to be 200,000, and compacts by itself when 33,000 are free
    large_window_beta="context-1m",  # with this in the `anthropic-beta` header, `compacts_at` does not apply
    conversation_id_headers=("x-claude-code-session-id",),
    # The field is JSON with `"session_id": "ID"`, or has the form `user_ab_account__session_ID`.
    id_field=IdField(("metadata", "user_id"), r'(?:"session_id": ?"|_session_)(?P<id>[\w-]+)'),
    sub_agent_id_header="x-claude-code-agent-id",
    shell_tools=("Bash",),
    wrappers=(
        _TYPED_DURING_WORK,
        _REPORT_IN_A_REMINDER,
        # The person's typed words may also come as a system message, with no element around them.
        Wrapper("person", _BEFORE_TYPED_WORDS, cut_off_at=_AFTER_TYPED_WORDS),
        element("instruction", _REMINDER, _RULES_FILE, topic="rules"),
        element("instruction", _REMINDER, _PROJECT_RULES, topic="rules"),
        element("instruction", _REMINDER, "The following skills were invoked", topic="skills"),
        element("instruction", _REMINDER, r"# Environment\n", topic="environment"),
        element("instruction", _REMINDER, _ANNOUNCEMENT),
        element("instruction", _REMINDER, r"(?:The date has changed\. )?Today's date is ", topic="date"),
        element("instruction", _REMINDER, "You are powered by the model ", topic="model"),
        # This reminder must not replace the instruction that began plan mode, which spells out the ban on edits.
        element("notice", _REMINDER, "Plan mode still active"),
        element("material", _REMINDER, r"Result of calling the \w+ tool"),
        Wrapper("instruction", _SKILL, topic="skill"),
        Wrapper("instruction", "This session is being continued from a previous conversation", topic="summary"),
        # A slash command that the client carries out itself is a notice, and has its name before its message:
        # `<command-name>/model</command-name> <command-message>model</command-message>`. A command that is a request to
        # the model has the two the other way round, and its name counts as the person's words.
        element("notice", "command-name", r"(?=[^<]{1,200}</command-name>\s*<command-message>)"),
        element("person", "command-name"),
        # An argument of one word, such as a model's name, is a setting. A longer argument is the person's request.
        element("notice", "command-args", r"(?=[^<\s]{0,40}</)"),
        element("person", "command-args"),
        # The output of a shell command that the person ran.
        element("result", "bash-stdout"),
        element("result", "bash-stderr"),
        element("result", "task-notification", topic=REPORT_TOPIC),
        Wrapper("result", _NOT_THE_USER, topic=REPORT_TOPIC),
        element("notice", "local-command-caveat"),
        element("notice", "local-command-stdout"),
        element("notice", "local-command-stderr"),
        element("notice", "command-message"),
        element("notice", "bash-input"),
        element("notice", "user-prompt-submit-hook"),
        element("notice", "ide_opened_file"),
        element("material", "ide_selection"),
        element("instruction", "available-deferred-tools"),
        # Each of these must be a whole text block, such as "[Request interrupted by user for tool use]".
        Wrapper("notice", r"(?:Tool loaded\.|\[Request interrupted by user[a-z ]*\]|\[Image: [^\n]{1,500}\])\s*\Z"),
    ),
    # A person might type these too, so they count only where the client is known to be Claude Code.
    ambiguous_wrappers=(
        Wrapper("notice", r"Stop hook feedback:|Continue from where you left off\.\s*\Z|Caveat: The messages below"),
        # Newer models get reminders as system messages, with no element around them.
        Wrapper("instruction", _MODE_CHANGE, topic="mode"),
        Wrapper("notice", r"Plan mode still active \(|The (?:task tools haven|TodoWrite tool hasn)'t been"),
        element("notice", "total_tokens"),
    ),
    # These may follow a tool's output, inside its result. A file or a page could imitate them there, so they are quoted
    # with their origin. Their topics replace nothing, unless the tool is one that switches modes, as `ExitPlanMode` is.
    appended_to_results=(
        _TYPED_DURING_WORK,
        _REPORT_IN_A_REMINDER,
        element("instruction", _REMINDER, _RULES_FILE, topic="folder rules"),
        element("instruction", _REMINDER, _MODE_CHANGE, topic="mode"),
        element("notice", _REMINDER),
    ),
    # The result of a call that the person refused: "The user doesn't want to proceed ... the user said:\nUse tabs."
    comments_on_calls=(
        Wrapper("person", r"The user doesn't want to proceed with this tool use\.[^\n]{0,300}user said:\s"),
    ),
)
