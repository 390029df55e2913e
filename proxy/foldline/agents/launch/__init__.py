"""How to start each agent behind Foldline, for `foldline run`. An agent's profile names its launcher.

A launcher reads an agent's flags, variables and files to find the provider that the agent would use, and returns the
command that reaches that provider through Foldline. It writes only to the run's scratch folder. Where it cannot tell
the provider it raises `InputError`, because a guess could send the user's key to the wrong one.
"""
