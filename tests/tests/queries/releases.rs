//! Where PostgreSQL's releases differ. `scripts/test-versions` runs these on each.

use scrim_tests::{Stand, hop};

use crate::compare::{assert_none, difference};
use crate::sources::{both_ways, serve};

#[test]
fn every_release_gives_the_answers_of_15() {
    let values = [
        "power(id * 10::numeric, -20)",
        "(id * 2.0) ^ 10",
        "power(id * 2.5, 0.5), exp(id * 7.123456789), ln(id * 0.000123), log(3.0, id * 77.7), sqrt(id * 2e-30)",
        "id * 1e30 / 7.000001, round(id * 1.55, 1), id * 1e-20 * 1e-20",
        "extract(quarter FROM id * interval '-5 months')",
        "date_part('week', id * interval '20 days')",
        "extract(epoch FROM id * interval '1 year 1.5 s'), extract(second FROM a_timestamp)",
        "(CASE WHEN id = 1 THEN 'null' END)::jsonb::int",
        "(id || '_000')::int",
        "('0x' || id)::int",
        "(CASE WHEN id = 1 THEN 'infinity' END)::interval",
        "(CASE WHEN id = 1 THEN 'Infinity' END)::numeric",
        "id * 'Infinity'::numeric",
        "id < 'Infinity'::numeric",
        "(id * 1234)::numeric(3, -2)",
        "to_char(id * interval '-5 months', 'Q RM'), to_char(id * 14, 'RN')",
        "justify_interval(id * interval '1 month -1 hour'), id * interval '1.5 months' / 7",
    ];
    let (stand, mut differences) = (Stand::shared(), Vec::new());
    let (mut reference, mut clients) = (stand.reference(), stand.clients());
    for sql in values.map(|value| format!("SELECT {value} FROM rich WHERE id = 1")) {
        for (place, client) in &mut clients[..2] {
            let found = difference(&sql, &reference.ask(&sql), &client.ask(&sql));
            differences.extend(found.map(|difference| format!("on {place}: {difference}")));
        }
    }
    assert_none(&differences);
}

#[test]
fn a_not_null_that_need_not_hold_is_not_relied_on() {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(if stand.postgres.release() >= 18 {
        "CREATE TABLE unsure (n int); INSERT INTO unsure VALUES (1), (NULL); ALTER TABLE unsure ADD NOT NULL n NOT VALID"
    } else {
        "CREATE TABLE unsure (n int NOT NULL); CREATE TABLE heir () INHERITS (unsure);
         ALTER TABLE heir ALTER n DROP NOT NULL; INSERT INTO heir VALUES (1), (NULL)"
    });
    let (_gateway, mut client) = serve(&stand.new_project(), &[hop::table("unsure", "pg", "n")]);
    both_ways(&mut client, "SELECT n FROM unsure ORDER BY n NULLS FIRST LIMIT 1", &["NULL"]);
    assert_eq!(client.lines("SELECT is_nullable FROM information_schema.columns WHERE table_name = 'unsure'"), ["YES"]);
}

#[test]
fn an_infinite_interval_is_never_taken_for_a_finite_one() {
    let stand = Stand::shared();
    if stand.postgres.release() < 17 {
        return;
    }
    stand.postgres.connect("source").lines("CREATE TABLE endless AS SELECT interval 'infinity' AS span");
    let (_gateway, mut client) = serve(&stand.new_project(), &[hop::table("endless", "pg", "span")]);
    client.lines("SET scrim.pushdown = off");
    assert!(client.failure("SELECT span::text FROM endless").code.starts_with("22"));
}
