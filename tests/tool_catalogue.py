"""Made-up tool definitions in the shape of Chat Completions, of about 165 tokens each."""

from itertools import product

THINGS = ("invoice", "parcel", "ticket", "meeting", "recipe", "playlist", "vehicle", "patient", "lesson", "contract")
VERBS = ("find", "create", "cancel", "archive", "share", "print", "merge", "audit", "translate", "export")


def tool(name, purpose="Does one thing."):
    advice = " ".join(f"Mind point {n} of the manual whenever the account is shared." for n in range(7))
    properties = {
        "id": {"type": "string", "description": "The identifier, exactly as an earlier listing gave it."},
        "mode": {"type": "string", "enum": ["fast", "safe"], "description": "How carefully the work is done."},
    }
    parameters = {"type": "object", "properties": properties, "required": ["id"]}
    return {
        "type": "function",
        "function": {"name": name, "description": f"{purpose} {advice}", "parameters": parameters},
    }


def catalogue(size):
    """Up to 100 tools, from `find_invoice` to `export_contract`."""
    pairs = list(product(THINGS, VERBS))[:size]
    return [tool(f"{verb}_{thing}", f"Will {verb} one {thing}.") for thing, verb in pairs]


def forms_in(body):
    """The form of each tool that a body of any API declares in `tools`, by its name."""
    forms = {}
    for declared in body.get("tools", []):
        for member in declared.get("tools", [declared]):
            function = member.get("function", member)
            if not function.get("defer_loading") and "name" in function:
                forms[function["name"]] = "whole" if "Mind point" in function.get("description", "") else "terse"
    return forms
