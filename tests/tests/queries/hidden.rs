//! Hidden things change nothing that a client can observe. Every hidden name and value here holds `secret`.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Client, Gateway, PASSWORD, READER, Stand};
use serde_json::json;

const SERVICES: [&str; 3] = ["pg", "my", "lite"];

const ROWS: &str = "
    CREATE TABLE secret_staff (id bigint PRIMARY KEY, grade bigint, badge varchar(20), secret_mail varchar(20), secret_flag bigint);
    INSERT INTO secret_staff VALUES (1, 2, '10', 'secret-a', 0), (2, 0, 'secret-b', 'secret-c', 777), (3, 5, '30', 'secret-d', 0);";

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(ROWS);
    stand.mariadb.run(ROWS);
    let project = stand.new_project();
    project.sqlite("lite", ROWS);
    project.metadata("masking-pattern/token", &json!({"storage": "MEMORY", "prefix": "t"}));
    for service in SERVICES {
        let cards = [
            hop::hidden(&hop::table("secret_staff", service, "id* grade badge secret_mail secret_flag")),
            hop::query(
                "staff",
                "secret_staff",
                &[],
                "secret_staff.id secret_staff.grade secret_staff.badge",
                "secret_flag <> 777",
            ),
            hop::free_sql(
                "listed",
                "SELECT id, grade, badge FROM secret_staff WHERE id NOT IN (SELECT id FROM secret_staff WHERE secret_flag = 777)",
            ),
            hop::hidden(&hop::free_sql("secret_view", "SELECT id, secret_mail AS mail FROM secret_staff")),
            hop::masking("masked", "QUERY:secret_view", "id mail=token"),
            hop::free_sql(
                "failing",
                "SELECT CAST(secret_mail AS INTEGER) AS n, (SELECT CAST(max(badge) AS DATE) FROM secret_staff) AS d FROM secret_staff",
            ),
            hop::free_sql("broken", "SELECT secret_typo FROM secret_staff"),
        ];
        project.service(service, &cards);
    }
    project.service("closed_secret", &[hop::table("secret_staff", "pg", "id")]);
    let gateway = Gateway::start(&project);
    (project, gateway)
});

fn each_client(mut test: impl FnMut(&mut Client, &str)) {
    for (service, pushdown) in SERVICES.into_iter().flat_map(|service| [(service, "on"), (service, "off")]) {
        let mut client = SERVED.1.connect(service);
        client.lines(&format!("SET scrim.pushdown = {pushdown}"));
        test(&mut client, &format!("{service} with pushdown {pushdown}"));
    }
}

#[test]
fn a_hidden_card_is_as_one_that_never_was() {
    for mut client in [SERVED.1.connect("pg"), SERVED.1.connect_as_admin("pg")] {
        for sql in [
            "TABLE secret_staff",
            "TABLE my.secret_view",
            "EXPLAIN TABLE secret_view",
            "DELETE FROM secret_staff",
            "DROP TABLE secret_staff",
            "TABLE closed_secret.secret_staff",
        ] {
            assert_eq!(
                client.failure(sql).whole.replace("secret", "absent"),
                client.failure(&sql.replace("secret", "absent")).whole
            );
        }
    }
    let login = |database| Client::try_connect(SERVED.1.port, database, READER, PASSWORD).err().unwrap().whole;
    assert_eq!(login("closed_secret").replace("secret", "absent"), login("closed_absent"));
}

#[test]
fn no_expression_of_the_client_meets_a_removed_row_or_a_raw_value() {
    each_client(|client, place| {
        for card in ["staff", "listed"] {
            for (sql, expected) in [
                ("SELECT id FROM @ WHERE 10 / grade = 5", "1"),
                ("SELECT id FROM @ WHERE badge::int > 20", "3"),
                ("SELECT sum(badge::int / grade) FROM @", "11"),
                ("SELECT a.id FROM @ a JOIN @ b ON a.badge::int = 20 / b.grade", "1"),
                ("SELECT count(*) FROM @ WHERE CASE WHEN id = 2 THEN 1 / 0 ELSE 1 END = 1", "2"),
                (
                    "SELECT count(*) FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.id = a.id AND 1 / a.grade + 1 / b.grade < 9)",
                    "2",
                ),
                ("SELECT count(*) FROM @ WHERE id = 2 OR badge LIKE 'secret%'", "0"),
            ] {
                // PostgreSQL computes a constant before it reads a row, so this one may fail, but for every id alike.
                let answer = |client: &mut Client, sql: &str| {
                    client.ask(&sql.replace('@', card)).map(|answer| answer.lines()).map_err(|failure| failure.code)
                };
                let outcome = answer(client, sql);
                let is_blind = sql.contains("1 / 0") && outcome == answer(client, &sql.replace("id = 2", "id = 9"));
                assert!(
                    is_blind || outcome == Ok(vec![expected.to_owned()]),
                    "{sql} on {card} of {place}: {outcome:?}"
                );
            }
        }
        assert_eq!(client.lines("SELECT count(*) FROM masked WHERE mail LIKE 'secret%' OR mail = 'secret-a' OR substr(mail, 2)::int8 < 0"), ["0"], "{place}");
    });
}

#[test]
fn no_error_plan_catalog_or_log_names_what_is_hidden() {
    let mut statements = vec![
        "SELECT n FROM failing".to_owned(),
        "SELECT d FROM failing".to_owned(),
        "SELECT nothing FROM staff".to_owned(),
    ];
    statements.extend(["schemata", "tables", "columns"].map(|view| format!("TABLE information_schema.{view}")));
    for card in ["staff", "listed", "masked", "failing", "broken"] {
        let queries =
            [format!("TABLE {card}"), format!("SELECT count(*) FROM {card} a, lite.staff b WHERE a::text > b.badge")];
        statements.extend(queries.iter().flat_map(|query| {
            ["", "EXPLAIN", "EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON)"].map(|verb| format!("{verb} {query}"))
        }));
    }
    each_client(|client, place| {
        for sql in &statements {
            let heard = format!("{:?}", client.ask(sql));
            assert!(
                !heard.contains("secret")
                    && !heard.contains("777)")
                    && !heard.contains("777::")
                    && !heard.contains(".hsm"),
                "{sql} on {place}: {heard}"
            );
        }
        assert_eq!(client.failure("SELECT n FROM failing").code, "22P02");
    });
    let log = SERVED.1.log();
    assert!(!log.contains("secret-") && !log.contains(PASSWORD), "{log}");
}

#[test]
fn an_admin_reads_the_whole_plan() {
    let plan = SERVED.1.connect_as_admin("pg").lines("EXPLAIN TABLE masked").join("\n");
    assert!(plan.contains("secret_staff") && plan.contains("mask("), "{plan}");
}
