"""Claude Code. It wraps nearly all that it adds in `<system-reminder>`, so the first words tell what each one is.

`agents/profile.py` explains each field of `Agent`, such as `volatile`, `phrases` and `appended`.
"""

from foldline.agents.profile import Agent, IdField, ShellTool
from foldline.agents.wrappers import Wrapper, element

_REMINDER = "system-reminder"
# What Claude Code writes before and after a message that the person typed while the model was at work.
_BEFORE_TYPED_WORDS = r"The user sent (?:a new message while you were working|the following message):\s"
_AFTER_TYPED_WORDS = (
    r"\n\n(?:This is how Claude Code surfaces|IMPORTANT: After completing your current|Please address this mess)"
)
_TYPED_DURING_WORK = Wrapper("person", _BEFORE_TYPED_WORDS, _REMINDER, postscript=_AFTER_TYPED_WORDS)
# A background task's report comes as an element, alone or below this heading, and either may be inside a reminder.
_NOT_THE_USER = r"\[SYSTEM NOTIFICATION - NOT USER INPUT\]"
_REPORT_IN_A_REMINDER = element("result", _REMINDER, f"{_NOT_THE_USER}|[^<]{{0,200}}<task-notification>", "report")
_RULES = r"Contents of (?P<subject>[^\n]{1,500}?\.md)(?: \([^\n]{1,200}\))?:"
_MODE = r"## (?:Exited|Re-entering) Plan Mode|Plan mode is active\. The user"
# Claude Code announces its tools, skills, sub-agents and git attribution only once, so that must outlast a fold.
_ANNOUNCEMENT = (
    "The following (?:deferred tools are now|skills are) available|Available agent types|Attribution for git"
)

AGENT = Agent(
    "claude",
    user_agents=("claude-cli/",),
    prompts=("You are Claude Code", "You are a Claude agent, built on", "x-anthropic-billing-header: cc_version"),
    volatile=r"x-anthropic-billing-header:(?: \w+=[^;\s]*;)*",
    compacts_at=167_000,  # it takes the window to be 200,000, and keeps 33,000 free
    large_window_beta="context-1m",
    id_headers=("x-claude-code-session-id",),
    id_field=IdField(("metadata", "user_id"), r'(?:"session_id": ?"|_session_)([\w-]+)'),
    sub_agent_header="x-claude-code-agent-id",
    shells=(ShellTool("Bash"),),
    wrappers=(
        _TYPED_DURING_WORK,
        _REPORT_IN_A_REMINDER,
        Wrapper("person", _BEFORE_TYPED_WORDS, postscript=_AFTER_TYPED_WORDS),  # as a system message
        element("instruction", _REMINDER, _RULES, "rules"),
        element("instruction", _REMINDER, r"Codebase and user instructions|As you answer[^\n]*\n+# claudeMd", "rules"),
        element("instruction", _REMINDER, "The following skills were invoked", "skills"),
        element("instruction", _REMINDER, r"# Environment\n", "environment"),
        element("instruction", _REMINDER, _ANNOUNCEMENT),
        element("instruction", _REMINDER, r"(?:The date has changed\. )?Today's date is ", "date"),
        element("instruction", _REMINDER, "You are powered by the model ", "model"),
        # This reminder must not replace the instruction that began plan mode, which spells out the ban on edits.
        element("notice", _REMINDER, "Plan mode still active"),
        element("material", _REMINDER, r"Result of calling the \w+ tool"),
        Wrapper("instruction", r"Base directory for this skill: [^\n]*?(?P<subject>[^\n/\\]{1,200})\n", topic="skill"),
        Wrapper("instruction", "This session is being continued from a previous conversation", topic="summary"),
        # A slash command that the client carries out itself, such as /model, has its name before its message, and is
        # a notice. One that is a request to the model has its message first.
        element("notice", "command-name", r"(?=[^<]{1,200}</command-name>\s*<command-message>)"),
        element("person", "command-name"),
        # An argument of one word, such as a model's name, is a setting. A longer argument is the person's request.
        element("notice", "command-args", r"(?=[^<\s]{0,40}</)"),
        element("person", "command-args"),
        element("result", "bash-stdout"),
        element("result", "bash-stderr"),
        element("result", "task-notification", topic="report"),
        Wrapper("result", _NOT_THE_USER, topic="report"),
        element("notice", "local-command-caveat"),
        element("notice", "local-command-stdout"),
        element("notice", "local-command-stderr"),
        element("notice", "command-message"),
        element("notice", "bash-input"),
        element("notice", "user-prompt-submit-hook"),
        element("notice", "ide_opened_file"),
        element("material", "ide_selection"),
        element("instruction", "available-deferred-tools"),
        Wrapper("notice", r"(?:Tool loaded\.|\[Request interrupted by user[a-z ]*\]|\[Image: [^\n]{1,500}\])\s*\Z"),
    ),
    phrases=(
        Wrapper("notice", r"Stop hook feedback:|Continue from where you left off\.\s*\Z|Caveat: The messages below"),
        # Newer models get reminders as system messages, with no element around them.
        Wrapper("instruction", _MODE, topic="mode"),
        Wrapper("notice", r"Plan mode still active \(|The (?:task tools haven|TodoWrite tool hasn)'t been"),
        element("notice", "total_tokens"),
    ),
    appended=(
        _TYPED_DURING_WORK,
        _REPORT_IN_A_REMINDER,
        element("instruction", _REMINDER, _RULES, "folder rules"),
        element("instruction", _REMINDER, _MODE, "mode"),
        element("notice", _REMINDER),
    ),
    refusals=(Wrapper("person", r"The user doesn't want to proceed with this tool use\.[^\n]{0,300}user said:\s"),),
)
