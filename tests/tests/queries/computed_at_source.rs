//! What a source computes beneath a card shows neither a masked value nor a removed row.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Stand};

const SERVICES: [&str; 3] = ["pg", "my", "lite"];

const TABLES: &str = "
    CREATE TABLE earner (id bigint PRIMARY KEY, salary bigint, yearly bigint GENERATED ALWAYS AS (salary * 12) STORED,
        sign_of bigint GENERATED ALWAYS AS (salary / salary) STORED, twice bigint GENERATED ALWAYS AS (id * 2) STORED);
    INSERT INTO earner (id, salary) VALUES (1, 100);
    CREATE TABLE worker (id bigint PRIMARY KEY, region varchar(9), salary bigint, debt bigint);
    INSERT INTO worker VALUES (1, 'north', 100, -1), (2, 'south', 700, -9223372036854775807 - 1);
    CREATE VIEW owing AS SELECT id, region, salary, abs(debt) AS owed FROM worker;
    CREATE VIEW owing_deep AS SELECT id, region, salary, owed FROM owing;
    CREATE TABLE debtor (id bigint PRIMARY KEY, region varchar(9), salary bigint, debt bigint);
    INSERT INTO debtor SELECT * FROM worker;
    CREATE TABLE clerk (id bigint PRIMARY KEY, region varchar(9));
    CREATE VIEW renaming AS SELECT id, lower(region) AS region FROM clerk WHERE region <> 'west';";

const VIRTUAL: &str = "ALTER TABLE debtor ADD owed bigint AS (abs(debt)) VIRTUAL";

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(&format!("{TABLES} ALTER TABLE debtor ADD owed bigint"));
    stand.mariadb.run(&format!("{TABLES} {VIRTUAL}"));
    let (project, mut policy) = (stand.new_project(), "roles.payroll = {}\n".to_owned());
    project.sqlite("lite", &format!("{TABLES} {VIRTUAL}"));
    for service in SERVICES {
        let cards = [
            hop::table("earner", service, "id* salary yearly sign_of twice"),
            hop::table("owing_deep", service, "id region salary owed:Integer"),
            hop::table("debtor", service, "id* region salary owed"),
            hop::table("renaming", service, "id region"),
            hop::free_sql("free", "SELECT yearly FROM earner"),
            hop::query("selecting", "earner", &[], "earner.yearly", "id > 0"),
            hop::query("testing", "earner", &[], "earner.id", "yearly > 0"),
        ];
        project.service(service, &cards);
        for (column, except) in [("salary", ""), ("sign_of", "'payroll'")] {
            policy += &format!(
                "[[masks]]\nservice = '{service}'\ncard = 'earner'\ncolumns = ['{column}']\nkind = 'null'\nexcept = [{except}]\n"
            );
        }
        for card in ["owing_deep", "debtor", "renaming"] {
            policy += &format!("[[filters]]\nservice = '{service}'\ncard = '{card}'\neveryone = \"region ~ '^n'\"\n");
        }
    }
    project.write("scrim.toml", policy);
    let gateway = Gateway::start(&project);
    gateway.manage("user change operator --role payroll");
    (project, gateway)
});

#[test]
fn a_column_that_is_generated_from_a_masked_one_is_null_unless_a_mask_names_it() {
    for service in SERVICES {
        let mut client = SERVED.1.connect(service);
        assert_eq!(
            client.lines("SELECT count(yearly), count(sign_of), max(twice) FROM earner"),
            ["0|0|2"],
            "{service}"
        );
        for card in ["earner", "free", "selecting"] {
            assert_eq!(client.lines(&format!("SELECT count(*) FROM {card} WHERE yearly > 0")), ["0"], "{service}");
        }
        assert_eq!(client.failure("TABLE testing").code, "55000", "{service}");
        let exempt = SERVED.1.connect_as_admin(service).lines("SELECT count(yearly), count(sign_of) FROM earner");
        assert_eq!(exempt, ["0|1"], "{service}");
    }
}

#[test]
fn a_view_or_a_column_that_fails_on_a_removed_row_does_so_whatever_is_asked() {
    for (service, pushdown) in SERVICES.into_iter().flat_map(|service| [(service, "on"), (service, "off")]) {
        let mut client = SERVED.1.connect(service);
        client.lines(&format!("SET scrim.pushdown = {pushdown}"));
        for (card, rest) in ["owing_deep", "debtor"].into_iter().flat_map(|card| [(card, ""), (card, "AND owed > 0")]) {
            let [near, far] = [700, 701].map(|least| {
                let answer = client.ask(&format!("SELECT owed FROM {card} WHERE id = 2 AND salary >= {least} {rest}"));
                answer.map(|answer| answer.lines()).map_err(|failure| failure.code)
            });
            assert_eq!(near, far, "{card} on {service} with pushdown {pushdown}");
        }
    }
}

#[test]
fn a_lookup_reaches_a_table_whose_virtual_column_it_does_not_read() {
    for service in SERVICES {
        let plan = SERVED.1.connect_as_admin(service).lines("EXPLAIN SELECT salary FROM debtor WHERE id = 4711");
        assert!(plan.iter().any(|line| line.contains("Source") && line.contains("4711")), "{plan:?}");
    }
}

#[test]
fn a_lookup_reaches_a_view_that_cannot_fail() {
    // SQLite's views may hold values of any type, so their columns are never compared there.
    for service in ["pg", "my"] {
        let plan = SERVED.1.connect_as_admin(service).lines("EXPLAIN SELECT id FROM renaming WHERE id = 4711");
        let sent = plan.iter().find(|line| line.contains("Source")).unwrap();
        assert!(sent.contains("4711") && !sent.contains("OFFSET 0"), "{plan:?}");
    }
}
