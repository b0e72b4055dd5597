//! Types, operators and functions that only a PostgreSQL source knows.

use scrim_tests::{Gateway, hop};

use crate::collations::{clients, new_project};

/// The gateway answers these by itself too.
const ANYWHERE: &str = "
    SELECT * FROM odd_type ORDER BY id
    SELECT ip::text, price::text, coalesce(net, net), pair::text FROM odd_type ORDER BY id
    SELECT count(*), min(id), flags FROM odd_type GROUP BY flags ORDER BY 2
    SELECT a.id, b.id FROM odd_type a JOIN odd_type b USING (flags) ORDER BY 1, 2
    SELECT id FROM odd_type WHERE ip IS NOT NULL ORDER BY ip::text, id
    SELECT array_agg(ip ORDER BY id) FROM odd_type";

const AT_THE_SOURCE: &str = "
    SELECT id FROM odd_type ORDER BY ip, id
    SELECT id FROM odd_type WHERE ip = '10.0.0.9/32' OR ip IN ('10.0.0.10', '1.1.1.1') ORDER BY id
    SELECT id, host(ip), masklen(net) FROM odd_type WHERE ip << '10.0.0.0/8' AND ip <<= net ORDER BY id
    SELECT max(price), min(ip) FROM odd_type
    SELECT id, price::numeric, price * 2 FROM odd_type WHERE price > '100' ORDER BY id
    SELECT id, lower(span), isempty(stay) FROM odd_type WHERE span @> 9 AND stay && daterange('2024-01-20', NULL) ORDER BY id
    SELECT id, flags & '0010', flags::int FROM odd_type ORDER BY id
    SELECT id, ts_rank(words, 'cat'::tsquery) > 0 FROM odd_type WHERE words @@ 'cat & !sat' ORDER BY id
    SELECT id FROM odd_type WHERE to_tsvector('english', name) @@ plainto_tsquery('english', 'run') ORDER BY id
    SELECT id, unaccent(name), similarity(name, 'eclair') FROM odd_type WHERE name % 'eclair' OR id = 1 ORDER BY id
    SELECT id FROM odd_type ORDER BY spot <-> point(3, 3), id LIMIT 2
    SELECT id, jsonb_path_query_first(doc, '$.a[*] ? (@ > 2)') FROM odd_type WHERE doc @? '$.a' ORDER BY id
    SELECT id FROM odd_type ORDER BY pair, id";

#[test]
fn the_source_computes_what_only_it_knows_and_the_gateway_never_guesses() {
    let (mut source, [mut pushing, mut local]) = clients("libc");
    for sql in ANYWHERE.trim().lines() {
        let expected = source.lines(sql);
        assert_eq!((pushing.lines(sql), local.lines(sql)), (expected.clone(), expected), "{sql}");
    }
    for sql in AT_THE_SOURCE.trim().lines() {
        assert_eq!(pushing.lines(sql), source.lines(sql), "{sql}");
        assert_eq!(local.failure(sql).code, "0A000", "{sql}");
    }
}

#[test]
fn no_function_that_could_read_a_table_is_reached() {
    let (_, [mut client, _]) = clients("icu");
    let calls = [
        "peek(ip)",
        "public.peek(ip)",
        "query_to_xml('TABLE word', true, true, '')",
        "table_to_xml('word', true, true, '')",
        "ts_rewrite('a'::tsquery, 'SELECT plain::tsquery, plain::tsquery FROM word')",
        "ts_stat('SELECT words FROM odd_type')",
        "set_limit(0.9)",
    ];
    for call in calls {
        assert_eq!(client.failure(&format!("SELECT {call} FROM odd_type")).code, "42883", "{call}");
    }
}

#[test]
fn a_sources_function_meets_no_raw_value_and_no_removed_row() {
    let project = new_project();
    project.service("s", &[hop::table("odd_type", "icu", "id* name ip net")]);
    let rules = "
        filters = [{ service = 's', card = 'odd_type', everyone = \"net <> '192.168.0.0/16'\" }]
        masks = [{ service = 's', card = 'odd_type', columns = ['name'], kind = 'keep_last', characters = 2 }]";
    project.write("scrim.toml", rules);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    assert_eq!(client.lines("SELECT id FROM odd_type WHERE ip << '10.0.0.0/8'"), ["1"]);
    // This would fail on the removed row alone.
    assert_eq!(
        client.lines("SELECT id FROM odd_type WHERE masklen(set_masklen(ip, CASE id WHEN 2 THEN 999 ELSE 8 END)) = 8"),
        ["1", "3"]
    );
    assert_eq!(client.failure("SELECT id FROM odd_type WHERE name % 'eclair'").code, "0A000");
}

#[test]
fn masks_views_and_copies_take_these_types() {
    let project = new_project();
    let masks = "masks = [{ service = 'icu', card = 'word', columns = ['email'], kind = 'keep_last', characters = 2 },
        { service = 'icu', card = 'odd_type', columns = ['ip'], kind = 'keep_last', characters = 4 }]";
    project.write("scrim.toml", masks);
    let gateway = Gateway::start(&project);
    gateway.manage("user change reader --workspace work");
    let mut client = gateway.connect("icu");
    assert_eq!(client.lines("SELECT email FROM word WHERE id = 1"), ["****le"]);
    assert_eq!(client.lines("SELECT id, ip FROM odd_type WHERE words @@ 'sat'"), ["1|****9/32"]);
    client.lines("CREATE SCHEMA work");
    client.lines("CREATE VIEW work.seen AS SELECT id, price FROM odd_type; CREATE TABLE work.kept AS TABLE work.seen");
    assert_eq!(client.lines("SELECT price FROM work.seen WHERE price > '100'"), ["$1,200.00"]);
    assert_eq!(client.lines("SELECT price FROM work.kept WHERE id = 3"), ["-$20.00"]);
}
