"""A made-up billing service for the demo's agent to work on: its files, its tests and its bugs."""

import random
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True, slots=True)
class Bug:
    request: str
    noun: str  # its module is the plural
    function: str
    wrong: str
    attempt: str  # the agent's first fix, which fails with `error`
    error: str
    right: str
    decision: str

    @property
    def path(self) -> str:
        return f"billing/{self.noun}s.py"


BUGS = (
    Bug(
        "Some invoices are off by a cent. Please find out why and fix it. Never use floats for money in this repo, "
        "and don't touch anything under migrations/.",
        "invoice",
        "invoice_total",
        "sum(round(line.unit_price * line.quantity, 2) for line in invoice.lines)",
        "sum(line.unit_price * line.quantity for line in invoice.lines).quantize(CENT)",
        "AttributeError: 'int' object has no attribute 'quantize'",
        "sum((line.unit_price * line.quantity for line in invoice.lines), ZERO).quantize(CENT)",
        "Round once, on the total, because rounding each line lets the errors add up.",
    ),
    Bug(
        "Good. Next: a retried request charged a customer twice. Make charging idempotent. "
        "The public API must stay backwards compatible.",
        "payment",
        "charge_key",
        "uuid4().hex",
        'f"{payment.invoice_id}:{payment.attempt_no}"',
        "AssertionError: expected 1 charge, the gateway saw 2",
        'f"{payment.invoice_id}:{payment.amount}"',
        "Key a charge on its invoice and amount, because the attempt number changes on a retry.",
    ),
    Bug(
        "Subscriptions that start on 31 January skip February. They should renew on the last day of a short month.",
        "subscription",
        "next_renewal",
        "subscription.renewed_at + timedelta(days=30)",
        "subscription.renewed_at.replace(month=subscription.renewed_at.month + 1)",
        "ValueError: day is out of range for month",
        "add_months(subscription.started_at, subscription.periods + 1)",
        "Count months from the start date, so that a short month does not shift the later ones.",
    ),
    Bug(
        "Support managed to refund more than was paid, in two partial refunds. Block that. "
        "From now on, run the whole test suite before you call something done.",
        "refund",
        "refundable_amount",
        "refund.payment.amount",
        "refund.payment.amount - refund.payment.refunded_total",
        "TypeError: unsupported operand type(s) for -: 'decimal.Decimal' and 'NoneType'",
        "refund.payment.amount - sum((r.amount for r in refund.payment.refunds), ZERO)",
        "Add up the refunds themselves, because refunded_total is empty on old payments.",
    ),
    Bug(
        "Coupons expire too early for customers in California. Expiry should follow the customer's own time zone.",
        "coupon",
        "has_expired",
        "coupon.expires_on < utcnow().date()",
        "coupon.expires_on < utcnow().astimezone(ZoneInfo(coupon.customer.zone)).date()",
        "ValueError: ZoneInfo keys must be normalized relative paths, got: ''",
        'coupon.expires_on < utcnow().astimezone(ZoneInfo(coupon.customer.zone or "UTC")).date()',
        "Use UTC for customers with no time zone, which keeps today's behaviour for them.",
    ),
    Bug(
        "Our webhook check compares signatures with ==. Make it constant-time, and never log the secret.",
        "webhook",
        "signature_matches",
        "webhook.signature == sign(webhook.body)",
        "hmac.compare_digest(webhook.signature, sign(webhook.body))",
        "TypeError: comparing strings with non-ASCII characters is not supported",
        "hmac.compare_digest(webhook.signature.encode(), sign(webhook.body).encode())",
        "Compare bytes, so that a malformed header is a mismatch and not a crash.",
    ),
    Bug(
        "Last one: monthly statements leave out the month's final day. Fix that, then sum up today's changes.",
        "statement",
        "in_period",
        "statement.starts_on <= statement.entry.booked_on < statement.ends_on",
        "statement.starts_on <= statement.entry.booked_at <= statement.ends_on",
        "TypeError: can't compare datetime.datetime to datetime.date",
        "statement.starts_on <= statement.entry.booked_on <= statement.ends_on",
        "Keep ends_on inclusive, because that is what customers see printed.",
    ),
)

_FIELDS = (
    *("status", "currency", "due_date", "reference", "region", "owner_id", "tax_code", "batch_id", "channel"),
    *("account_id", "cost_centre", "language", "priority", "source", "terms", "ledger_code", "memo", "plan_id"),
)
_FUNCTIONS = (
    '''def find_{noun}s_by_{field}(session: Session, {field}, limit: int = {number}) -> list[{Noun}]:
    """The newest {noun}s with this {field}."""
    query = select({Noun}).where({Noun}.{field} == {field}, {Noun}.deleted_at.is_(None))
    return list(session.scalars(query.order_by({Noun}.created_at.desc()).limit(limit)))
''',
    """def change_{noun}_{field}(session: Session, {noun}_id: int, {field}) -> {Noun}:
    {noun} = session.get_one({Noun}, {noun}_id, with_for_update=True)
    if {noun}.locked_at is not None:
        raise Conflict(f"{noun} {{{noun}_id}} is locked, so its {field} cannot change")
    audit.record(session, "{noun}.{field}_changed", old={noun}.{field}, new={field})
    {noun}.{field} = {field}
    return {noun}
""",
    """def {noun}_totals_by_{field}({noun}s: Iterable[{Noun}]) -> dict[str, Decimal]:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for {noun} in {noun}s:
        totals[str({noun}.{field})] += {noun}.amount
    return dict(sorted(totals.items()))
""",
)
_TEST = """def test_{noun}_{field}_{case}(session, make_{noun}):
    {noun} = make_{noun}(amount=Decimal("{number}.50"), state="{case}")
    change_{noun}_{field}(session, {noun}.id, SAMPLES["{field}"])
    assert find_{noun}s_by_{field}(session, SAMPLES["{field}"]) == [{noun}]
"""
_CASES = ("when_draft", "when_settled", "after_import")
_ROUTE = """@router.patch("/{noun}s/{{{noun}_id}}/{field}", response_model={Noun}Out)
def patch_{noun}_{field}({noun}_id: int, change: FieldChange, session: SessionDep, user: CurrentUser):
    require(user, "{noun}s:write")
    with rate_limit(user, per_minute={number}):
        return {noun}s.change_{noun}_{field}(session, {noun}_id, change.value)
"""


def files_of(bug: Bug, chance: random.Random) -> dict[str, str]:
    """The bug's module, its routes and its tests."""

    def filled(templates: tuple[str, ...], cases: tuple[str, ...] = ("",)) -> list[str]:
        names = {"noun": bug.noun, "Noun": bug.noun.title()}
        chosen = product(chance.sample(_FIELDS, chance.randint(9, 18)), templates, cases)
        return [t.format(**names, field=f, case=c, number=chance.randrange(20, 500, 10)) for f, t, c in chosen]

    functions = filled(_FUNCTIONS)
    functions.insert(
        len(functions) // 2, f"def {bug.function}({bug.noun}: {bug.noun.title()}):\n    return {bug.wrong}\n"
    )
    imports = f"from billing.models import {bug.noun.title()}\nfrom billing.money import CENT, ZERO\n"
    return {
        bug.path: "\n\n".join([imports, *functions]),
        f"billing/api/{bug.noun}_routes.py": "\n\n".join(["router = APIRouter()\n", *filled((_ROUTE,))]),
        f"tests/test_{bug.noun}s.py": "\n\n".join([f"from billing.{bug.noun}s import *\n", *filled((_TEST,), _CASES)]),
    }
