"""What an agent did, recognised from the shape of its calls and their results. This package knows no agent by name.

Start at `actions_in`, which turns a history into actions. `files_in`, `errors_in` and `todos_in` sum those up.

| Module | Answers |
|---|---|
| `actions` | Which calls were made, and how did each end? |
| `arguments` | Which command does a call run, and which files does it touch? |
| `written_calls` | Which calls does an answer make in its text, where the agent has no tool calling? |
| `results` | Did a call fail, and why? |
| `purposes`, `effects`, `read_only` | What is a tool for, and does a call change anything? |
| `shell`, `shell_effects`, `shell_files` | What does a shell script do to files? |
| `patches`, `programs` | The same, for a patch and for a Python or JavaScript program. |
| `file_access`, `files`, `todos` | What is the state of each file, and of the to-do list? |
"""

from foldline.agents.calls.actions import Action, actions_in, errors_in
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.files import File, files_in
from foldline.agents.calls.todos import Todo, todos_in

__all__ = ["Action", "File", "FileAccess", "Todo", "actions_in", "errors_in", "files_in", "todos_in"]
