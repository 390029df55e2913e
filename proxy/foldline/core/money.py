"""Money as people read it."""


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{4 if 0 < abs(amount) < 0.01 else 2}f}"
