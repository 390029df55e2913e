"""A request's tools, in the shape of any of the APIs.

definitions.py  reads what the `tools` field declares, and makes a definition terse
shortened.py    writes a request in which some tools are terse or listed
hosted.py       tells the tools that the provider runs from those that the client runs
"""

from foldline.dialects.tools.definitions import declared

__all__ = ["declared"]
