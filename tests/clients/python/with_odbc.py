"""Prints what psqlODBC tells of the schema and its rows, and fills a temporary table as Tableau does."""

import os

import pyodbc

SCHEMA = "library"


def show(rows, width=None):
    for row in rows.fetchall():
        print(tuple(row)[:width])


cursor = pyodbc.connect(
    driver="{PostgreSQL Unicode}",
    server=os.environ["PGHOST"],
    port=os.environ["PGPORT"],
    database=os.environ["PGDATABASE"],
    uid=os.environ["PGUSER"],
    pwd=os.environ["PGPASSWORD"],
    UseDeclareFetch=1,
    Fetch=4,
).cursor()

show(cursor.tables(schema=SCHEMA))
for table in ("author", "book", "Copy", "loan"):
    # The driver's own further columns hold OIDs.
    show(cursor.columns(table, schema=SCHEMA), width=18)
    show(cursor.primaryKeys(table, schema=SCHEMA))
    show(cursor.foreignKeys(foreignTable=table, foreignSchema=SCHEMA))
    show(cursor.foreignKeys(table, schema=SCHEMA))
    show(cursor.statistics(table, schema=SCHEMA), width=10)
    show(cursor.execute(f'SELECT * FROM "{table}" ORDER BY 1, 2'))

show(cursor.execute("SELECT {fn UCASE(title)} FROM book WHERE price > ? AND title LIKE ? ORDER BY id", 15.5, "Vol%"))
cursor.execute('CREATE LOCAL TEMPORARY TABLE "#filter" ("X" BIGINT) ON COMMIT PRESERVE ROWS')
cursor.executemany('INSERT INTO "#filter" ("X") VALUES (?)', [(2,), (4,)])
cursor.execute('CREATE TEMPORARY TABLE "#copy" AS SELECT "X" FROM "#filter"')
show(cursor.execute('SELECT title FROM book JOIN "#copy" ON id = "X" ORDER BY id'))
cursor.execute('DROP TABLE "#filter"')
