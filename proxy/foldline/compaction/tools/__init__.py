"""Folding tool definitions. A definition is whole while there is room, shorter when there is not, and always named.

choice.py    which tools are whole, terse or listed; this is chosen at a fold
needs.py     which shortened tools the latest turn needs; those come back at once
matching.py  which tools a text names, or is about
"""
