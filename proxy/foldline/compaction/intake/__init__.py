"""Makes a large tool result smaller, once, as it arrives. What an agent may edit, or has been sent, never changes.

selection     finds the results that have just arrived, and those among them that must stay exact
slim          decides what is sent for each of them
formats       gives the same content in fewer tokens, and clips what is still too long
repeats       points to an identical result that the prompt already holds
delegation    asks a model to read a result, and shows its report
"""

from foldline.compaction.intake.selection import arrivals
from foldline.compaction.intake.slim import slimmed

__all__ = ["arrivals", "slimmed"]
