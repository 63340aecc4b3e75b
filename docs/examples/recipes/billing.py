"""A monthly billing run that may crash, repeat, or run twice at once."""

import logging
from datetime import date
from typing import Any, Optional, Protocol

import psycopg
from psycopg.rows import namedtuple_row


class Gateway(Protocol):
    def charge(self, key: str, customer: str, amount: int) -> bool:
        """True if approved. It deduplicates by the key."""

    def find(self, key: str) -> Optional[bool]:
        """What became of a charge, or None if it has not seen that key."""


def renew(db: psycopg.Connection[Any], gateway: Gateway, due: Any) -> None:
    claim = db.execute(
        "SELECT * FROM idem_claim(%s, %s, %s, ttl => '90 days',"
        " lease => '5 minutes')", [due.customer, due.key, str(due.amount)],
    ).fetchall()[0]
    if claim.outcome == "mismatch":
        raise ValueError("the price changed while a charge was unfinished")
    if claim.token is None:
        return  # another run has it, or has finished it

    owner = [due.customer, due.key, claim.token]
    key = str(claim.downstream_key)
    try:
        # A gateway forgets its keys after a time, so ask before resending.
        paid = gateway.find(key) if claim.outcome == "taken_over" else None
        if paid is None:
            paid = gateway.charge(key, due.customer, due.amount)
    except Exception:
        db.execute("SELECT idem_release(%s, %s, %s)", owner)
        raise

    with db.transaction():  # if the key was taken over, this rolls back
        db.execute("SELECT idem_complete(%s, %s, %s, status => %s)",
                   [*owner, 200 if paid else 402])
        db.execute("UPDATE subscriptions SET months_paid = months_paid + %s,"
                   " declines = declines + %s, past_due = %s WHERE id = %s",
                   [int(paid), int(not paid), not paid, due.id])


def bill(dsn: str, gateway: Gateway, today: date) -> None:
    # Autocommit, so that each claim is committed before the gateway is called.
    with psycopg.connect(dsn, autocommit=True,
                         row_factory=namedtuple_row) as db:
        # The key comes from the period, never from the clock. A decline
        # changes it, so that clearing past_due makes a new try.
        for due in db.execute(
            "SELECT id, customer, amount,"
            " idem_key('renewal', id, months_paid, declines) AS key"
            " FROM subscriptions WHERE NOT past_due"
            " AND started_on + months_paid * interval '1 month' <= %s",
            [today],
        ).fetchall():
            try:
                renew(db, gateway, due)
            except Exception:
                logging.exception("subscription %s is still due", due[0])
