"""Prints the DDL of what SQLAlchemy reflects, and a join by the keys that it found."""

import sqlalchemy
from sqlalchemy.schema import CreateTable

engine = sqlalchemy.create_engine("postgresql+psycopg://")
schema = sqlalchemy.MetaData()
schema.reflect(engine, views=True)
for name, table in sorted(schema.tables.items()):
    # Foreign keys come from a set, so their order varies.
    print(sorted(line.strip(" \t,") for line in str(CreateTable(table).compile(engine)).splitlines()))
    print(name, table.comment, [(column.name, column.comment) for column in table.columns])

inspector = sqlalchemy.inspect(engine)
print(inspector.default_schema_name, inspector.get_enums(), inspector.get_indexes("book"))
print(inspector.has_table("book"), inspector.has_table("nothing"), inspector.get_view_names())

author, book = schema.tables["author"], schema.tables["book"]
prices = sqlalchemy.select(author.c.name, sqlalchemy.func.sum(book.c.price)).join_from(author, book)
with engine.connect() as connection:
    print(connection.execute(prices.where(book.c.binding != "paper").group_by(author.c.name).order_by("name")).all())
