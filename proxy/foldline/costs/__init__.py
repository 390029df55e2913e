"""The one model of caches and prices. The trigger, the reports, `replay` and `plan` all reckon with it.

    a Prompt, through a Cache, gives a Usage; a Usage, at a Price, gives a Cost

`cache` is the first step and `billing` the second. `rates` puts both into a few multiples for the trigger, and
`baselines` says which prompts a client would send without Foldline. Nothing here reads a request or a clock.
"""
