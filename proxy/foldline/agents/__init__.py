"""What the messages of an agent mean: who is speaking, and what each call did.

A role does not say who wrote a message: agents send their own notices, files and command output as the user.

| What other packages ask | |
|---|---|
| `identity` | Which agent sent a request, and its id for the conversation. |
| `speakers` | The author of each part of a history, the live request, and the instructions in force. |
| `in_hand` | The requests and the material that the model is working from. |
| `opening` | The client's instructions at the start of a history. |
| `calls` | What each call did. |
| `shells` | Whether the model can run a command. |

| What those rest on | |
|---|---|
| `profile`, `profiles` | What can be known of an agent, and what is known of each. |
| `parts` | Splits one message by author, with the help of the modules below. |
| `wrappers` | Finds the text that a client has marked as its own, such as a `<system-reminder>`. |
| `result_parts` | Finds what a result holds besides a tool's output. |
| `text_agents`, `screenshots` | Recognise a tool's output and its pictures when they come in the user role. |
| `next_tasks` | Finds the person's next task at the end of such output. |
"""
