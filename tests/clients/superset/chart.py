"""Has Superset connect, sync a masked card and compute a chart, through the API that its pages call."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

HOME = tempfile.TemporaryDirectory()
PASSWORD = secrets.token_hex()


def install():
    settings = Path(HOME.name, "settings.py")
    settings.write_text(f"SECRET_KEY = {secrets.token_hex()!r}\nWTF_CSRF_ENABLED = False\nTALISMAN_ENABLED = False\n")
    os.environ.update(SUPERSET_HOME=HOME.name, SUPERSET_CONFIG_PATH=str(settings), FLASK_APP="superset")
    admin = f"--username admin --firstname a --lastname a --email a@example.com --password {PASSWORD}"
    for command in ("db upgrade", f"fab create-admin {admin}", "init"):
        subprocess.run([Path(sys.executable).with_name("superset"), *command.split()], check=True, stdout=sys.stderr)


def log_in():
    """Gives a function that makes one request."""
    from superset.app import create_app

    client = create_app().test_client()
    login = client.post("/api/v1/security/login", json={"username": "admin", "password": PASSWORD, "provider": "db"})
    headers = {"Authorization": f"Bearer {login.json['access_token']}"}

    def request(path, body=None):
        reply = client.open(f"/api/v1/{path}", method="POST" if body else "GET", json=body, headers=headers)
        if reply.status_code >= 300:
            sys.exit(f"{path}: {reply.status_code} {reply.text}")
        return reply.json

    return request


install()
request = log_in()
uri = "postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/members".format(**os.environ)
connection = {"database_name": "scrim", "sqlalchemy_uri": uri}
request("database/test_connection/", connection)
database = request("database/", connection)["id"]
print("schemas", *sorted(request(f"database/{database}/schemas/")["result"]))
tables = request(f"database/{database}/tables/?q=(schema_name:members)")["result"]
print("tables", *sorted(table["value"] for table in tables))

dataset = request("dataset/", {"database": database, "schema": "members", "table_name": "member"})["id"]
columns = request(f"dataset/{dataset}")["result"]["columns"]
print("columns", *sorted(f"{column['column_name']}:{column['type']}" for column in columns))

names = {"expressionType": "SIMPLE", "aggregate": "COUNT_DISTINCT", "column": {"column_name": "name"}, "label": "names"}
queries = [
    {"columns": ["branch"], "metrics": [names], "orderby": [[names, False]]},
    {"columns": ["name"], "row_limit": 1},
]
context = json.dumps({"datasource": {"id": dataset, "type": "table"}, "queries": queries})
chart = {"slice_name": "Members", "viz_type": "pie", "datasource_id": dataset, "datasource_type": "table"}
chart = request("chart/", chart | {"query_context": context})["id"]
slices, sample = (result["data"] for result in request(f"chart/{chart}/data/")["result"])
print("chart", *(f"{row['branch']}={row['names']}" for row in slices))
print("sample", sample[0]["name"].rstrip("0123456789"))
