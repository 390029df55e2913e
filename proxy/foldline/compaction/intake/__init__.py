"""Makes a large tool result smaller, once, as it arrives.

Intake never changes a result that the model has already been sent, or source code that the agent may go on to edit.

selection     finds the results that have just arrived, and those among them that must stay exact
slim          decides what is sent for each of them
formats       gives the same content in fewer tokens, and clips what is still too long
repeats       points to an identical result that the prompt already holds
delegation    asks a model to read a result, and shows its report
"""

from foldline.compaction.intake.selection import new_large_results
from foldline.compaction.intake.slim import with_new_results_shortened

__all__ = ["new_large_results", "with_new_results_shortened"]
