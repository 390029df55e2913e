"""What the messages of an agent mean: who is speaking, and what each call did.

A role does not say who wrote a message: agents send their own notices, files and command output as the user. Other
packages ask the first four of these modules, and the rest serve those.

| Module | |
|---|---|
| `speakers` | The author of each part of a history, the live request, and the instructions in force. |
| `in_hand` | The requests and the material that the model is working from. |
| `opening` | The client's instructions at the start of a history. |
| `calls` | What each call did. |
| `parts` | Splits one message by author, with the help of the next four. |
| `wrappers`, `result_parts` | What a client adds to a message, and what a result holds besides output. |
| `text_agents`, `screenshots` | Output and pictures that come in the user role. |
| `profile`, `profiles`, `identity` | What is known of each agent, and which one sent a request. |
| `shells` | Whether the model can run a command. |
"""
