"""A queue consumer that skips repeats, for idempotency.once_ttl (7 days)."""

from typing import Iterable, Protocol

import psycopg


class Message(Protocol):
    id: str  # the producer's, so that a message sent twice has it twice
    account: str
    amount: int

    def ack(self) -> None:
        ...


def consume(dsn: str, messages: Iterable[Message]) -> None:
    # Without autocommit, transaction() can be a mere savepoint, and the
    # acknowledgement would come before the commit.
    with psycopg.connect(dsn, autocommit=True) as db:
        for message in messages:
            with db.transaction():
                once = "SELECT idem_once('credits', %s)"
                if db.execute(once, [message.id]).fetchone() == (True,):
                    db.execute("INSERT INTO credits VALUES (%s, %s)",
                               [message.account, message.amount])
            message.ack()
