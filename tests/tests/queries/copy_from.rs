//! `COPY FROM`, beside PostgreSQL.

use scrim_tests::{Client, Failure, Stand, message};

/// The SQLSTATE, or the rows. The data arrives a byte at a time.
fn load(client: &mut Client, options: &str, data: &str) -> Result<Vec<String>, String> {
    client.lines("DROP TABLE IF EXISTS loaded; CREATE TEMP TABLE loaded (a text, b text)");
    client.begin(&format!("COPY loaded FROM STDIN {options}")).unwrap();
    let pieces = data.bytes().flat_map(|byte| message(b'd', &[byte]));
    client.send(&Vec::from_iter(pieces.chain(message(b'c', b"")))).unwrap();
    scrim_tests::Answer::of(&client.until_ready().unwrap()).map_err(|Failure { code, .. }| code)?;
    Ok(client.lines("SELECT to_json(loaded)::text FROM loaded ORDER BY 1"))
}

#[test]
fn line_endings_headers_and_forced_nulls_are_read_as_postgresql_reads_them() {
    let stand = Stand::shared();
    let (mut reference, (_, mut scrim)) = (stand.reference(), stand.clients().into_iter().next().unwrap());
    for (options, data, rows) in [
        ("", "1\ta\r2\tb\r", Some(2)),
        ("", "1\ta\r\n2\tb", Some(2)),
        ("", "1\ta\r", Some(1)),
        ("", "1\ta\n2\tb\rc\n", None),
        ("", "1\ta\r\n2\tb\n", None),
        ("CSV HEADER", "a,b\r1,\"x\ny\"\r2,b", Some(2)),
        ("CSV", "1,a\n2,b\r\n", None),
        ("(FORMAT csv, HEADER match)", "a,\"b\"\n1,2\n", Some(1)),
        ("(FORMAT csv, HEADER match)", "b,a\n1,2\n", None),
        ("(FORMAT csv, FORCE_NULL (a), FORCE_NOT_NULL (b))", "\"\",\n,\"\"\n", Some(2)),
        ("(FORCE_NULL (a))", "", None),
    ] {
        let expected = load(&mut reference, options, data);
        assert_eq!(expected.as_ref().ok().map(Vec::len), rows, "{options} {data:?}");
        assert_eq!(load(&mut scrim, options, data), expected, "{options} {data:?}");
    }
}
