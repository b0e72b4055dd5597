//! What each dialect takes. Every statement here must go to its source whole, and still give PostgreSQL's answer.

use scrim_tests::Stand;

use crate::compare::{assert_none, difference};

/// Each column of `odd`, with two values to compare it to.
const COLUMNS: [(&str, &str, &str); 8] = [
    ("word", "'k'", "'é'"),
    ("body", "'k '", "'🙃'"),
    ("small", "1", "-7"),
    ("big", "9007199254740993", "7"),
    ("exact", "1.005", "-0.50"),
    ("approx", "0.1", "1e300"),
    ("dated", "'2024-02-29'", "'1970-01-01'"),
    ("moment", "'2024-02-29'", "'2024-02-29 12:00:00.5'"),
];

fn assert_sent_whole(placements: &[&str], statements: &[String]) {
    let (stand, mut differences) = (Stand::shared(), Vec::new());
    let mut reference = stand.reference();
    for placement in placements {
        let mut client = stand.gateway.connect(placement);
        for sql in statements {
            let plan = client.lines(&format!("EXPLAIN {sql}"));
            if plan.len() > 1 || !plan[0].starts_with("Source") {
                differences.push(format!("on {placement}: {sql}\n  ran as {plan:#?}"));
            }
            differences.extend(
                difference(sql, &reference.ask(sql), &client.ask(sql))
                    .map(|difference| format!("on {placement}: {difference}")),
            );
        }
    }
    assert_none(&differences);
}

fn each_column(skipped: &[&str], templates: &[&str]) -> Vec<String> {
    let columns = COLUMNS.iter().filter(|(column, ..)| !skipped.contains(column));
    columns
        .flat_map(|(column, a, b)| {
            templates.iter().map(move |template| template.replace("@c", column).replace("@a", a).replace("@b", b))
        })
        .collect()
}

#[test]
fn every_source_compares_every_type() {
    let tests = [
        "= @a",
        "<> @a",
        "< @a",
        "<= @b",
        "> @a",
        ">= @b",
        "IN (@a, @b)",
        "NOT IN (@a, @b)",
        "IN (@a, NULL)",
        "IS NULL",
        "IS DISTINCT FROM @a",
    ];
    let uses = |test| {
        [
            format!("SELECT id FROM odd WHERE @c {test}"),
            format!("SELECT id FROM odd WHERE NOT (@c {test} OR flag)"),
            format!("SELECT id, @c {test} FROM odd"),
        ]
    };
    let templates: Vec<_> = tests.into_iter().flat_map(uses).collect();
    assert_sent_whole(
        &["pg", "my", "lite"],
        &each_column(&[], &templates.iter().map(String::as_str).collect::<Vec<_>>()),
    );
}

#[test]
fn every_source_sorts_groups_and_aggregates() {
    let templates = [
        "SELECT id FROM odd ORDER BY @c, id LIMIT 11",
        "SELECT id FROM odd ORDER BY @c DESC, id LIMIT 5 OFFSET 1",
        "SELECT id FROM odd ORDER BY @c NULLS FIRST, id DESC",
        "SELECT id FROM odd ORDER BY @c DESC NULLS LAST, id",
        "SELECT @c, count(*) FROM odd GROUP BY 1 HAVING count(*) < 3",
        "SELECT DISTINCT @c, flag FROM odd",
        "SELECT count(@c), count(DISTINCT @c), min(@c), max(@c) FILTER (WHERE flag) FROM odd",
        "SELECT min(@c), count(*) FROM odd WHERE id < 0",
    ];
    // MySQL sorts a long text by its start alone.
    assert_sent_whole(&["my"], &each_column(&["body"], &templates));
    assert_sent_whole(&["pg", "lite"], &each_column(&[], &templates));
    let others = [
        "SELECT sum(small), sum(big), sum(exact), bool_and(flag), bool_or(flag) FILTER (WHERE id > 8) FROM odd",
        "SELECT kind, sum(weight) FROM item GROUP BY kind",
        "SELECT id FROM odd WHERE small < exact OR flag IS NOT TRUE",
    ];
    assert_sent_whole(&["pg", "my", "lite"], &others.map(str::to_owned));
}

#[test]
fn every_source_joins() {
    let statements = [
        "SELECT p.town, sum(s.amount) FROM person p JOIN sale s ON s.person_id = p.id GROUP BY 1",
        "SELECT p.id, s.id FROM person p LEFT JOIN sale s ON s.person_id = p.id AND s.units > 6 ORDER BY s.id, p.id LIMIT 40",
        "SELECT a.id, b.id FROM odd a JOIN odd b ON a.word = b.body",
        "SELECT i.code, t.n FROM item i LEFT JOIN (SELECT item_id, count(*) AS n FROM sale GROUP BY 1) t ON t.item_id = i.id",
        "SELECT id FROM (SELECT id, amount FROM sale ORDER BY amount DESC, id LIMIT 9) s WHERE id > 50 ORDER BY id",
    ];
    assert_sent_whole(&["pg", "my", "lite"], &statements.map(str::to_owned));
}

#[test]
fn every_source_matches_patterns_and_chooses() {
    let patterns =
        ["k%", "K", "%k", "_", "k_", "%é%", "🙃%", "k %", "%\\%%", "%[%", "*", "?", "%!%", "%\\\\%", "%''%", ""];
    let tests = patterns.iter().flat_map(|pattern| {
        [
            format!("SELECT id FROM odd WHERE word LIKE '{pattern}'"),
            format!("SELECT id, body NOT LIKE '{pattern}' FROM odd"),
            format!("SELECT id FROM odd WHERE body LIKE '{pattern}' || left(current_user, 0)"),
        ]
    });
    let choices = [
        "SELECT id, CASE WHEN flag THEN word WHEN small > 0 THEN 'é' END, coalesce(small, big, -1), coalesce(flag, false) FROM odd",
        "SELECT id FROM odd WHERE CASE WHEN flag THEN word ELSE body END = 'k' OR coalesce(word, 'k') > 'z'",
        "SELECT CASE WHEN small > 0 THEN 'K' WHEN small < 0 THEN 'k' ELSE word END, count(*) FROM odd GROUP BY 1 ORDER BY 1",
        "SELECT units > 3, sum(CASE WHEN amount > 20 THEN units ELSE 0 END) FROM sale GROUP BY 1",
        "SELECT id FROM sale s WHERE EXISTS (SELECT FROM person p WHERE p.id = s.person_id AND p.active)",
        "SELECT id, NOT EXISTS (SELECT * FROM odd b WHERE b.id = a.small AND b.word = a.word) FROM odd a",
    ];
    assert_sent_whole(&["my", "lite"], &tests.chain(choices.map(str::to_owned)).collect::<Vec<_>>());
}

#[test]
fn mysql_truncates_dates_and_takes_their_fields() {
    let truncations = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"].map(|unit| {
        format!("SELECT date_trunc('{unit}', moment), date_trunc('{unit}', dated), count(*) FROM odd GROUP BY 1, 2 ORDER BY 1, 2")
    });
    let fields = ["year", "quarter", "month", "week", "day", "doy", "dow", "isodow", "hour", "minute"].map(|unit| {
        format!(
            "SELECT extract({unit} FROM moment), extract({unit} FROM moment)::int, date_part('{unit}', moment) FROM odd"
        )
    });
    let others = [
        "SELECT id, dated - moment::date, coalesce(moment, dated), moment::timestamptz FROM odd",
        "SELECT id FROM odd WHERE dated < moment OR dated = timestamp '2024-02-29 00:00' OR moment > now()",
        "SELECT id FROM odd WHERE dated >= timestamp '2024-02-29 00:00:00.5'",
    ];
    assert_sent_whole(&["my"], &[&truncations[..], &fields, &others.map(str::to_owned)].concat());
}

#[test]
fn postgresql_takes_subqueries_windows_and_set_operations() {
    // Earlier releases are sent few functions.
    if Stand::shared().postgres.release() < 15 {
        return;
    }
    let statements = [
        "SELECT id, (SELECT max(upper(note)) FROM sale WHERE person_id = p.id) FROM person p WHERE NOT EXISTS (SELECT FROM odd WHERE word > p.town)",
        "SELECT id FROM person WHERE town NOT IN (SELECT word FROM odd WHERE word IS NOT NULL)",
        "SELECT id, rank() OVER (PARTITION BY active ORDER BY town DESC), sum(credit) OVER (ORDER BY id ROWS 2 PRECEDING) FROM person",
        "SELECT town FROM person UNION SELECT word FROM odd EXCEPT SELECT 'k' ORDER BY 1",
        "SELECT p.id, s.id FROM person p, LATERAL (SELECT id FROM sale WHERE person_id = p.id ORDER BY note, id LIMIT 2) s",
        "SELECT a.id, b.id FROM odd a FULL JOIN odd b ON a.word = b.body",
        "SELECT kind, string_agg(DISTINCT code::text, ',' ORDER BY code::text DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY code) FROM item GROUP BY ROLLUP (kind)",
        "SELECT id FROM sale WHERE sold < current_date - 1",
    ];
    assert_sent_whole(&["pg"], &statements.map(str::to_owned));
}

#[test]
fn a_key_reaches_both_sides_of_a_join_across_sources() {
    let plan = Stand::shared()
        .gateway
        .connect("mix")
        .lines("EXPLAIN SELECT * FROM person p JOIN sale s ON s.person_id = p.id WHERE p.id = 4");
    let narrowed = plan.iter().filter(|line| line.contains("Source") && line.contains("WHERE")).count();
    assert_eq!(narrowed, 2, "{plan:#?}");
}

#[test]
fn with_pushdown_off_a_source_is_only_scanned() {
    let plan = Stand::shared()
        .gateway
        .connect("pg")
        .lines("SET scrim.pushdown = off; EXPLAIN SELECT count(*) FROM sale WHERE units > 3");
    assert_eq!(plan.last().unwrap().trim(), r#"->  Source pg: SELECT t1."units" FROM "public"."sale" t1"#);
}
