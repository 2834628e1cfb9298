"""Every reply, kept as it comes, so that nothing is paid for twice."""

from pathlib import Path

import orjson

from curriculum_pipeline.labeling.answers import Answer
from curriculum_pipeline.labeling.database import Database
from curriculum_pipeline.labeling.prompts import Request
from curriculum_pipeline.storage import key_of

VERSION = 1


def answer_key(model: str, request: Request) -> str:
    """The server's address is left out: any server of a model may answer for it."""
    return key_of(model, request)


class AnswerStore(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path, VERSION, "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB)")

    def get(self, key: str) -> Answer | None:
        with self._connected() as connection:
            row = connection.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
        return Answer(**orjson.loads(row[0])) if row else None

    def put(self, key: str, answer: Answer) -> None:
        with self._connected() as connection:
            connection.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (key, orjson.dumps(answer)))
