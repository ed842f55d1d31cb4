const assert = require("node:assert/strict");
const { Readable } = require("node:stream");
const { text } = require("node:stream/consumers");
const { pipeline } = require("node:stream/promises");
const { Pool } = require("pg");
const copy = require("pg-copy-streams");
const Cursor = require("pg-cursor");

async function main() {
  const pool = new Pool({ ssl: { rejectUnauthorized: false }, enableChannelBinding: true });
  const client = await pool.connect();
  const rows = async (sql, values) => (await client.query({ text: sql, values, rowMode: "array" })).rows;

  const at = new Date(2024, 1, 29, 12, 30, 1, 123);
  const row = [true, -2, 4, "9007199254740993", 1.5, 0.1, "-1234.50", "it's é", Buffer.from([0, 255]), new Date(2024, 1, 29), "01:02:03", at, at];
  await client.query("INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)", [...row, "1 mon 2 days"]);
  const [got] = await rows("SELECT * FROM kinds WHERE tz = $1 AND s = $2 LIMIT $3", [at, row[7], 10]);
  assert.deepEqual({ ...got.pop() }, { months: 1, days: 2 });
  assert.deepEqual(got, row);

  for (const end of ["ROLLBACK", "COMMIT"]) {
    await client.query("BEGIN");
    for (const amount of [1, 2.5]) {
      const result = await client.query({ name: "order", text: "INSERT INTO orders VALUES ($1, $2, $3)", values: [at, 7, amount] });
      assert.equal(result.rowCount, 1);
    }
    await client.query(end);
  }
  assert.deepEqual(await rows("SELECT * FROM totals"), [["7", "3.50"]]);

  await pipeline(Readable.from(["1\ta\n2\t", "\\N\n3\tc\n"]), client.query(copy.from("COPY items FROM STDIN")));
  assert.equal(await text(client.query(copy.to("COPY (SELECT * FROM items ORDER BY id) TO STDOUT CSV"))), "1,a\n2,\n3,c\n");

  const cursor = client.query(new Cursor("SELECT id FROM items WHERE id > $1 ORDER BY id", [0]));
  assert.deepEqual(await cursor.read(2), [{ id: "1" }, { id: "2" }]);
  assert.deepEqual(await cursor.read(2), [{ id: "3" }]);

  const changes = client.query(new Cursor("SUBSCRIBE TO totals"));
  assert.deepEqual((await changes.read(2)).map((change) => change.op), ["snapshot", "ready"]);
  await pool.query("INSERT INTO orders VALUES (now(), 7, 1)");
  assert.equal((await changes.read(1))[0].total, "4.50");
  await changes.close();

  await assert.rejects(client.query("INSERT INTO items VALUES ($1, $2)", [1, null]), { code: "23505" });
  await assert.rejects(client.query("SELECT nmae FROM items"), { code: "42703", position: "8" });
  assert.equal((await client.query("SELECT 1; SELECT 2")).length, 2);
  client.release();
  await pool.end();
  console.log("ok");
}

main();
