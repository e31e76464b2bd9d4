"""The time of a warm query over 10,000 entities: a real index, with each entity copied until there are that many.

python -m benchmarks.query_latency runs/search
"""

import contextlib
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

import fairjax
from fairjax.search import query

ENTITIES = 10_000
QUERIES = (
    "a place with friendly staff and a romantic atmosphere",
    "good food",
    "somewhere with quick service and tasty noodles",
    "I want a quiet patio, cheap drinks and generous portions",
    "the waiters should not be rude",
)


def main() -> None:
    source = query.file_of(sys.argv[1])
    fairjax.tune_process()
    with tempfile.NamedTemporaryFile(dir=source.parent) as file:  # beside the index, whose models lie relative to it
        shutil.copyfile(source, file.name)
        with contextlib.closing(sqlite3.connect(file.name)) as connection, connection:
            (count,) = connection.execute("SELECT max(id) FROM entities").fetchone()
            for shift in range(count, ENTITIES, count):
                for statement in (
                    "INSERT INTO entities SELECT id + :shift, name || :shift, reviews FROM entities WHERE id <= :count",
                    "INSERT INTO degrees SELECT tag, entity + :shift, degree FROM degrees WHERE entity <= :count",
                    "INSERT INTO mentions SELECT phrase, entity + :shift, review, sentence, confidence FROM mentions "
                    "WHERE entity <= :count",
                ):
                    connection.execute(statement, {"shift": shift, "count": count})
            print(*connection.execute("SELECT count(*) FROM entities").fetchone(), "entities")
        with fairjax.open_index(Path(file.name)) as index:
            for asked in QUERIES:
                times = []
                for _ in range(8):
                    start = time.perf_counter()
                    answer = index.search(asked, learn=False)
                    times.append(time.perf_counter() - start)
                print(f"{1000 * statistics.median(times[1:]):4.0f} ms  {answer.tags}, {len(answer.matches)} matches")


if __name__ == "__main__":
    main()
