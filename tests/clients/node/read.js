// Prints what node-postgres reads through a pool, with parameters, a named statement and an error.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ max: 2 });
  const show = async (query) => {
    const { command, rowCount, fields, rows } = await pool.query(query);
    console.log(command, rowCount, JSON.stringify(fields.map((field) => [field.name, field.columnID, field.dataTypeModifier])));
    rows.forEach((row) => console.log(JSON.stringify(row)));
  };
  for (const table of ["author", "book", '"Copy"', "loan", "cheap"]) {
    await show(`SELECT * FROM ${table} ORDER BY 1, 2 LIMIT 3`);
  }
  for (const ids of [[1, 2], [], [25]]) {
    await show({ name: "titles", text: "SELECT title FROM book WHERE id = ANY ($1) ORDER BY id", values: [ids] });
  }
  await show({ text: 'SELECT "No" FROM "Copy" WHERE scan = $1 AND bought < $2', values: [Buffer.of(0, 255), new Date(2e12)] });
  await pool.query("SELECT id, nothing FROM book").catch((error) => console.log(error.code, error.position));
  await pool.end();
}

main();
