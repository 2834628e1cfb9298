"""A spending cap that hops and processes share.

A request is charged its highest possible cost before it is sent, and refunded the difference when its reply
comes. So requests in flight count, and so do those that a crash cut short, which the provider may have billed.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.database import Database

VERSION = 1
TABLES = """
    CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, dollars REAL);
    CREATE TABLE IF NOT EXISTS holds (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, expires REAL)
"""


class OverBudget(UserError):
    pass


@dataclass(frozen=True)
class Hold:
    id: int
    dollars: float


class Budget(Database):
    """All who open the same `path` and `run` spend from one total."""

    def __init__(self, path: Path, run: str, max_cost: float) -> None:
        if not max_cost >= 0:
            raise UserError(f"--max-cost is {max_cost}. Give a number of dollars, zero or more.")
        super().__init__(path, VERSION, TABLES)
        self.run, self.max_cost = run, max_cost
        with self._connected() as connection:
            connection.execute("INSERT OR IGNORE INTO runs VALUES (?, 0)", (run,))

    @property
    def spent(self) -> float:
        with self._connected() as connection:
            return connection.execute("SELECT dollars FROM runs WHERE run = ?", (self.run,)).fetchone()[0]

    def hold(self, dollars: float, seconds: float) -> Hold | None:
        """Charge for a request that ends within `seconds`. None: wait, for refunds may yet make room."""
        now = time.time()
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            charge = "UPDATE runs SET dollars = dollars + :cost WHERE run = :run AND dollars + :cost <= :cap"
            if connection.execute(charge, {"cost": dollars, "run": self.run, "cap": self.max_cost}).rowcount:
                added = connection.execute("INSERT INTO holds VALUES (NULL, ?, ?)", (self.run, now + seconds))
                return Hold(added.lastrowid or 0, dollars)
            if connection.execute("SELECT 1 FROM holds WHERE run = ? AND expires > ?", (self.run, now)).fetchone():
                return None
        raise OverBudget(
            f"Stopped at the cost cap: ${self.spent:.4f} of ${self.max_cost:g} is spent, and the next request could "
            f"cost ${dollars:.4f}. Raise --max-cost and run again; the answers so far are kept."
        )

    def settle(self, hold: Hold, dollars: float) -> None:
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("DELETE FROM holds WHERE id = ?", (hold.id,))
            refund = "UPDATE runs SET dollars = max(0, dollars - ?) WHERE run = ?"
            connection.execute(refund, (hold.dollars - dollars, self.run))
