"""The Python recipes. test/node/recipes.test.js gives them a database."""

import logging
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from types import SimpleNamespace

import psycopg
from billing import bill
from consumer import consume

logging.disable()


def rows(sql):
    with psycopg.connect("") as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


def four_at_once(work):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: work(), range(4)))


def message(name, amount, ack=lambda: None):
    return SimpleNamespace(id=name, account=name, amount=amount, ack=ack)


class Consumer(unittest.TestCase):
    def test_racing_consumers_credit_each_message_once(self):
        messages = [message(f"m{n % 20}", 1) for n in range(60)]
        four_at_once(lambda: consume("", messages))
        self.assertEqual(
            rows("SELECT count(*), count(DISTINCT account) FROM credits"
                 " WHERE account ~ '^m'"), [(20, 20)])

    def test_only_committed_work_is_acknowledged(self):
        seen = []

        def ack():
            seen.append(rows("SELECT amount FROM credits WHERE account = 'a'"))

        with self.assertRaises(psycopg.errors.CheckViolation):
            consume("", [message("a", -1, ack)])
        consume("", [message("a", 5, ack)] * 2)
        self.assertEqual(seen, [[(5,)], [(5,)]])


class Gateway:
    """It does not deduplicate, so that every repeat shows."""

    def __init__(self):
        self.charges = []
        self.times_out = False

    def charge(self, key, customer, amount):
        self.charges.append((key, customer))
        if self.times_out:
            raise TimeoutError
        return customer != "declines"

    def find(self, key):
        return True if key in dict(self.charges) else None


class Billing(unittest.TestCase):
    def setUp(self):
        self.gateway = Gateway()
        rows("TRUNCATE subscriptions, idempotency.keys;"
             "INSERT INTO subscriptions VALUES (1, 'pays', 900, '2027-01-31')")

    def run_on(self, month, day):
        bill("", self.gateway, date(2027, month, day))
        return len(self.gateway.charges)

    def standing(self):
        return rows("SELECT months_paid, past_due FROM subscriptions"
                    " ORDER BY id")

    def test_each_period_is_billed_once(self):
        rows("INSERT INTO subscriptions VALUES"
             " (2, 'declines', 900, '2027-01-31')")
        four_at_once(lambda: self.run_on(1, 31))
        days = [(2, 27), (2, 28), (3, 30), (3, 31)]
        self.assertEqual([self.run_on(*day) for day in days], [2, 3, 3, 4])
        self.assertEqual(self.standing(), [(3, False), (0, True)])
        rows("UPDATE subscriptions SET past_due = false")
        self.assertEqual(self.run_on(3, 31), 5)

    def test_a_timeout_that_charged_is_found_by_the_next_run(self):
        self.gateway.times_out = True
        self.run_on(1, 31)
        self.assertEqual(self.standing(), [(0, False)])
        self.assertEqual(self.run_on(2, 1), 1)
        self.assertEqual(self.standing(), [(1, False)])

    def test_a_new_price_does_not_charge_an_unfinished_period_again(self):
        self.gateway.times_out = True
        self.run_on(1, 31)
        rows("UPDATE subscriptions SET amount = 1000")
        self.assertEqual(self.run_on(2, 1), 1)
