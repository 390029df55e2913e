"""Money as people read it."""


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    sign = "-" if amount < 0 else ""
    is_under_a_cent = 0 < abs(amount) < 0.01
    decimals = 4 if is_under_a_cent else 2
    return f"{sign}${abs(amount):,.{decimals}f}"
