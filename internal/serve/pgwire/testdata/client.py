import datetime as dt
import uuid
from decimal import Decimal

import psycopg
from psycopg import errors

at = dt.datetime(2024, 2, 29, 12, 30, 1, 123456, dt.timezone.utc)
row = (True, -2, 70000, 2**60, 1.5, 0.1, Decimal("-1234.50"), "it's é", b"\x00\xff",
       at.date(), at.time(), at.replace(tzinfo=None), at, dt.timedelta(days=2, seconds=3))


def raises(error, run):
    try:
        run()
    except error as e:
        return e
    raise AssertionError(f"no {error}")


# By default everything is in a transaction, and a statement is prepared on its sixth use.
with psycopg.connect(channel_binding="require") as conn:
    for style in "stb":
        conn.execute(f"INSERT INTO kinds VALUES ({', '.join(['%' + style] * len(row))})", row)
        for binary in (False, True):
            got = conn.execute("SELECT * FROM kinds WHERE tz = %s AND n = %s AND s = %s", (at, row[6], row[7]), binary=binary).fetchall()
            assert got == [row], got
        conn.rollback()
    key = uuid.uuid4()
    got = conn.execute("SELECT %s, %s, %s, %b", (key, None, Decimal("1.50"), Decimal("1.50"))).fetchone()
    assert got == (str(key), None, Decimal("1.5"), Decimal("1.5")), got

    cursor = conn.cursor()
    for end in (conn.rollback, conn.commit):
        cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s)", [(at, 7, n) for n in range(10)])
        assert cursor.rowcount == 10
        end()
    for _ in range(8):
        assert conn.execute("SELECT total FROM totals WHERE customer = %s", [7]).fetchone() == (Decimal("45.00"),)
    conn.rollback()

    with conn.transaction():
        with cursor.copy("COPY items (id, name) FROM STDIN") as copy:
            copy.write_row((1, "a\nb"))
        with cursor.copy("COPY items FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int8", "text"])
            copy.write_row((2, None))
        with conn.transaction(force_rollback=True):
            conn.execute("DELETE FROM items")
    for options in ("", "(FORMAT binary)"):
        with cursor.copy(f"COPY (SELECT * FROM items ORDER BY id) TO STDOUT {options}") as copy:
            copy.set_types(["int8", "text"])
            assert list(copy.rows()) == [(1, "a\nb"), (2, None)]

    raises(errors.UniqueViolation, lambda: conn.execute("INSERT INTO items VALUES (%s, %s)", (1, "x")))
    raises(errors.InFailedSqlTransaction, lambda: conn.execute("SELECT 1"))
    conn.rollback()
    assert raises(errors.UndefinedColumn, lambda: conn.execute("SELECT nmae FROM items")).diag.statement_position == "8"
    conn.rollback()

with psycopg.connect(autocommit=True) as conn:
    conn.execute("CREATE MATERIALIZED VIEW names AS SELECT count(name) FROM items")
    changes = conn.cursor().stream("SUBSCRIBE TO names")
    assert [next(changes)[0], next(changes)[0]] == ["snapshot", "ready"]
    changes.close()  # which cancels it
    assert conn.execute("SELECT * FROM names").fetchall() == [(1,)]
print("ok")
