"""`foldline key`."""

import json
from typing import Annotated

from typer import Argument

from foldline.gateway.access.callers import key_hash, new_key


def key(tenant: Annotated[str, Argument(help="The tenant's name, for the lines to paste.")] = "default") -> None:
    """Make a key for a tenant. Foldline keeps only its hash."""
    secret = new_key()
    print(f"Give this key to the tenant. It is not shown again.\n\n  {secret}\n\nPut its hash in foldline.yaml:\n")
    print(f"tenants:\n  {json.dumps(tenant)}:\n    keys:\n      - {key_hash(secret)}")
