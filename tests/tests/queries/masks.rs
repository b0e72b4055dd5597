//! Tokens.

use std::collections::HashSet;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Client, Gateway};
use serde_json::json;

fn project() -> Project {
    let project = Project::default();
    project.sqlite(
        "db",
        "CREATE TABLE raw (id INTEGER PRIMARY KEY, n INTEGER, mail TEXT, price DECIMAL(6,2), day DATE);
         INSERT INTO raw VALUES (1, 7, 'Ann', 7, '2024-01-01'), (2, 7, ' ann ', 7.5, NULL), (3, -7, 'Bob', NULL, NULL), (4, NULL, '', 7.5, NULL), (5, 0, NULL, 0, NULL)",
    );
    for (name, pattern) in [
        ("row", json!({"prefix": "r-", "sequenceStart": "10"})),
        ("count", json!({})),
        ("uuid", json!({"token": "UUID", "storage": "MEMORY", "suffix": "@x", "trimKey": true, "ignoreCase": true})),
        ("number", json!({"storage": "MEMORY", "sequenceStart": "1000"})),
        ("null", json!({"valueSource": "SET_NULL"})),
        ("empty", json!({"valueSource": "SET_EMPTY"})),
    ] {
        project.metadata(&format!("masking-pattern/{name}"), &pattern);
    }
    project.service(
        "s",
        &[
            hop::hidden(&hop::table("raw", "db", "id* n mail price day")),
            hop::masking("by_row", "TABLE:raw", "id n:Integer=count mail=row"),
            hop::masking("by_row_too", "TABLE:raw", "id mail=row"),
            hop::masking("by_value", "TABLE:raw", "id n:Integer=number mail=uuid price:BigNumber=number"),
            hop::masking("erased", "MASKING:by_value", "id n=null mail=empty"),
            hop::masking("unfit", "TABLE:raw", "id day=row"),
        ],
    );
    project
}

fn column(client: &mut Client, name: &str, card: &str) -> Vec<String> {
    client.lines(&format!("SELECT {name} FROM {card} ORDER BY id"))
}

/// For each token, the position of the first that equals it.
fn classes(tokens: &[String]) -> Vec<usize> {
    tokens.iter().map(|token| tokens.iter().position(|other| other == token).unwrap()).collect()
}

#[test]
fn each_pattern_gives_the_tokens_it_promises() {
    let project = project();
    let gateway = Gateway::start(&project);
    let client = &mut gateway.connect("s");

    let (mail, again) = (column(client, "mail", "by_row"), column(client, "mail", "by_row_too"));
    assert_eq!(mail[3..], ["", "NULL"]);
    assert!(mail[..3].iter().all(|token| token.strip_prefix("r-").unwrap().parse::<i64>().unwrap() >= 10));
    assert_eq!(mail[..3].iter().chain(&again[..3]).collect::<HashSet<_>>().len(), 6);
    assert_eq!(classes(&column(client, "n", "by_row")), [0, 1, 2, 3, 4]);

    let (numbers, prices) = (column(client, "n", "by_value"), column(client, "price", "by_value"));
    assert_eq!(
        (classes(&numbers), classes(&prices), &numbers[0]),
        (vec![0, 0, 2, 3, 4], vec![0, 1, 2, 1, 4], &prices[0])
    );
    assert!(numbers.iter().filter_map(|token| token.parse::<i64>().ok()).all(|token| (1000..1 << 53).contains(&token)));
    assert_eq!(classes(&column(client, "mail", "by_value")), [0, 0, 2, 3, 4]);
    assert_eq!(client.lines("SELECT count(left(mail, -2)::uuid) FROM by_value WHERE mail LIKE '%-4___-%@x'"), ["3"]);
    assert_eq!(client.lines(&format!("SELECT id FROM by_value WHERE n = {} ORDER BY id", numbers[0])), ["1", "2"]);

    assert_eq!(client.lines("SELECT DISTINCT n, mail FROM erased"), ["NULL|"]);
    assert_eq!(client.failure("SELECT id FROM unfit").code, "55000");
}

/// Users keep tokens in their own tables, so these may never change.
#[test]
fn a_key_gives_the_tokens_that_it_always_gave() {
    let project = project();
    let state = project.home().join("state");
    drop(Gateway::start_with(&project, Some(&state), &[]));
    let key = format!("UPDATE scrim_key SET secret = '{}A=' WHERE purpose = 'masking'", "Az".repeat(21));
    rusqlite::Connection::open(state.join("state.sqlite")).unwrap().execute_batch(&key).unwrap();
    let sql =
        "SELECT a.n, a.mail, b.n, b.mail, b.price FROM by_row a JOIN by_value b USING (id) WHERE id < 4 ORDER BY id";
    assert_eq!(
        Gateway::start_with(&project, Some(&state), &[]).connect("s").lines(sql),
        [
            "1514736346791720|r-4421927880580324016|5925081155697142|f3b9eb1e-0d47-409f-bb20-54e02689745f@x|5925081155697142",
            "3374119592503848|r-1852792716195417383|5925081155697142|f3b9eb1e-0d47-409f-bb20-54e02689745f@x|4228583339486801",
            "291216320910864|r-224475542455792319|4007957619271798|395a81bd-0482-4e2d-becb-83750c6ef84e@x|NULL"
        ]
    );
}

#[test]
fn tokens_follow_the_state() {
    let project = project();
    let tokens = |state: &str| {
        let gateway = Gateway::start_with(&project, Some(&project.home().join(state)), &[]);
        gateway
            .connect("s")
            .lines("SELECT a.mail, a.n, b.mail, b.n FROM by_row a JOIN by_value b USING (id) WHERE id = 1")
            .remove(0)
    };
    let (first, restarted, other) = (tokens("state"), tokens("state"), tokens("other"));
    assert_eq!(first, restarted);
    assert!(first.split('|').zip(other.split('|')).all(|(a, b)| a != b), "{first} and {other}");
}

#[test]
fn a_row_without_its_key_is_found_by_its_token() {
    let (stand, mut tokens) = (scrim_tests::Stand::shared(), 0);
    stand.postgres.connect("source").lines("CREATE TABLE keyless AS VALUES (1, 5), (NULL, 6)");
    let project = stand.new_project();
    project.metadata("masking-pattern/count", &json!({}));
    let table = hop::table("keyless", "pg", "column1* column2");
    project.service("s", &[table, hop::masking("m", "TABLE:keyless", "column2:Integer=count")]);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    for token in client.lines("TABLE m") {
        tokens += client.lines(&format!("SELECT 1 FROM m WHERE column2 = {token}")).len();
    }
    assert_eq!(tokens, 2);
}

#[test]
fn groups_do_not_come_in_the_order_of_the_raw_values() {
    let project = project();
    project.sqlite(
        "db",
        "DELETE FROM raw; WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 40)
        INSERT INTO raw (id, n) SELECT i, i * 17 % 41 FROM s",
    );
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    let by_raw_value = client.lines("SELECT n FROM by_value ORDER BY id * 17 % 41");
    let rank = |token: &String| by_raw_value.iter().position(|other| other == token).unwrap();
    let ranks: Vec<_> = client.lines("SELECT DISTINCT n FROM by_value").iter().map(rank).collect();
    // The gateway's partitions would give a few rising runs.
    assert!(ranks.windows(2).filter(|pair| pair[0] > pair[1]).count() > 8, "{ranks:?}");
}
