"""What an agent did, told from its calls' names, arguments and results. No client has to be configured or identified.

Start at `actions_in`, which turns a history into actions. `files_in`, `errors_in` and `todos_in` sum actions up, mainly
for the note's ledger.

| Module | Answers |
|---|---|
| `actions` | Which calls were made, and how did each end? |
| `written_calls` | Which calls does an answer make in its text, where the agent has no tool calling? |
| `arguments` | What are a call's arguments, and which shell script does the call run? |
| `results` | Did a call fail, and why? |
| `output` | What did the tool itself print? |
| `purposes` | Is a tool for asking the person, for ending the turn, for planning or for loading a skill? |
| `effects` | Which kind of thing did a call probably do? |
| `read_only` | Is it certain that a call changed nothing? |
| `routine` | Which commands of a shell script seem only to look or check? |
| `file_access` | How is one read or change of a file recorded? |
| `tool_files` | What does a call that runs no shell script do to files? |
| `shell` | Which commands does a shell script consist of? |
| `shell_effects` | What does one of those commands do to files? |
| `sed_scripts` | Which lines does a sed script change? |
| `shell_files` | What does a whole shell script do to files? |
| `patches` | Which files does a patch change? |
| `programs` | Which files does a Python or JavaScript program write? |
| `files` | What has happened to each file, over all actions? |
| `todos` | What is on the agent's to-do list? |
"""

from foldline.agents.calls.actions import Action, actions_in, errors_in
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.files import File, files_in
from foldline.agents.calls.todos import Todo, todos_in

__all__ = ["Action", "File", "FileAccess", "Todo", "actions_in", "errors_in", "files_in", "todos_in"]
