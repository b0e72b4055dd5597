//! Roles, row filters and masks.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use scrim_tests::{Client, Gateway, PASSWORD, Stand, eventually};
use serde_json::json;

const SERVICES: [&str; 3] = ["pg", "my", "lite"];
const COLUMNS: &str = "id* region level phone mail iban born seen pay doc";

const ROWS: &str = r#"
    CREATE TABLE crew (id bigint PRIMARY KEY, region varchar(20), level bigint, phone varchar(20), mail varchar(30),
        iban varchar(20), born date, seen date, pay numeric(8,2), doc varchar(30));
    INSERT INTO crew VALUES
        (1, 'north', 1, '555-0101', 'Ada@x.org', 'BE68 5390', '1980-05-17', '2024-03-01', 1234.56, '{"a": 1}'),
        (2, 'south', 2, '0102', 'ada@x.org', 'BE68 5390', '1991-12-31', '2024-03-01', -0.01, '{"a": 2}'),
        (3, 'NORTH', 3, NULL, '', NULL, NULL, NULL, NULL, '{"a": 3}');
    CREATE TABLE crew_desk (who varchar(20), region varchar(20));
    INSERT INTO crew_desk VALUES ('desk', 'south');"#;

const ROLES: &str = r#"
[roles]
regional = { services = ["pg", "my", "lite"] }
junior = {}
desk = {}
chief = {}
guest = { cards.pg = ["joined"] }
"#;

const RULES: &str = r#"
[[filters]]
service = "@"
card = "crew"
rows.regional = "region = :region"
rows.guest = "NOT coalesce(region <> :region, false)"
rows.junior = "level <= :level"
rows.desk = "region IN (SELECT region FROM crew_desk WHERE who = current_user)"
except = ["chief"]

[[masks]]
service = "@"
card = "crew"
columns = ["phone"]
kind = "keep_last"
characters = 4
roles = ["junior"]
except = ["chief"]
"#;

const MASKS: [(&str, &str); 5] = [
    ("mail", "'email'"),
    ("iban", "'keep_format'"),
    ("born", "'truncate_date'\nunit = 'quarter'"),
    ("seen", "'shift_date'\ndays = 30\nby = 'region'"),
    ("pay", "'bucket'\nwidth = 500"),
];

const USERS: [&str; 9] = [
    "north --role regional --attribute region=north",
    "lost --role regional",
    "quoter --role regional --attribute region=x'OR''='",
    "both --role regional --role junior --attribute region=south --attribute level=1",
    "junior --role regional --role junior --attribute level=9",
    "wordy --role regional --role junior --attribute level=high",
    "desk --role regional --role desk",
    "chief --role regional --role chief",
    "guest --role guest",
];

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(ROWS);
    stand.mariadb.run(ROWS);
    let (project, mut policy) = (stand.new_project(), ROLES.to_owned());
    project.sqlite("lite", ROWS);
    for service in SERVICES {
        let piped = Pipeline::from("TableInput", &format!("connection={service}; sql=SELECT id, phone FROM crew;"));
        let cards = [
            hop::table("crew", service, COLUMNS),
            hop::hidden(&hop::table("crew_desk", service, "who region")),
            hop::with(&hop::table("twin", service, "id phone"), &hop::text("tableName", "crew")),
            hop::with(&hop::free_sql("free", "SELECT id, phone FROM crew"), &hop::text("publishedCatalogName", "feed")),
            hop::query("joined", "crew", &[], "crew.id crew.phone", ""),
            hop::query("native", "crew", &[], "crew.id crew.phone", "level > 0"),
            hop::json("unpacked", "TABLE:crew", "doc", "id phone a:Integer=$.a"),
            hop::masking("passed", "TABLE:twin", "id phone mail"),
            hop::query("outer", "crew_desk", &["LEFT crew region region"], "crew.id crew.phone", "who <> ''"),
            hop::query("probing", "crew", &[], "crew.id crew.phone", "phone <> ''"),
            hop::query("nested", "crew_desk", &[], "crew_desk.who", "region IN (SELECT region FROM crew)"),
            piped.card(&project, &format!("piped_{service}"), "id:Integer phone"),
        ];
        project.service(service, &cards);
        policy += &RULES.replace('@', service);
        for (column, kind) in MASKS {
            policy +=
                &format!("[[masks]]\nservice = '{service}'\ncard = 'crew'\ncolumns = ['{column}']\nkind = {kind}\n");
        }
    }
    project.server("again", "POSTGRESQL", stand.postgres.port, "source", "");
    project.service("other", &[hop::table("crew", "again", "id phone")]);
    project.write("scrim.toml", policy);
    let gateway = Gateway::start(&project);
    std::thread::scope(|scope| {
        for user in USERS {
            let gateway = &gateway;
            scope.spawn(move || gateway.manage(&format!("user add --password-stdin {user}")));
        }
    });
    (project, gateway)
});

fn each_client(user: &str, mut test: impl FnMut(&mut Client, &str)) {
    for (service, pushdown) in SERVICES.into_iter().flat_map(|service| [(service, "on"), (service, "off")]) {
        let mut client = Client::connect(SERVED.1.port, service, user);
        client.lines(&format!("SET scrim.pushdown = {pushdown}"));
        test(&mut client, service);
    }
}

#[test]
fn rows_and_masks_follow_the_roles_through_every_kind_of_card() {
    for (user, expected) in [
        ("reader", &[][..]),
        ("operator", &[]),
        ("lost", &[]),
        ("quoter", &[]),
        ("wordy", &[]),
        ("north", &["1|NULL"]),
        ("desk", &["2|NULL"]),
        ("both", &["1|****0101", "2|****"]),
        ("chief", &["1|555-0101", "2|0102", "3|NULL"]),
    ] {
        each_client(user, |client, service| {
            for card in ["crew", "twin", "free", "feed", "joined", "native", "unpacked", "passed"] {
                let rows = client.lines(&format!("SELECT id, phone FROM {card} ORDER BY 1"));
                assert_eq!(rows, expected, "{user} on {service}.{card}");
            }
        });
    }
    assert_eq!(SERVED.1.connect("other").lines("SELECT count(*) FROM crew"), ["0"]);
}

#[test]
fn a_card_that_would_get_around_a_policy_is_refused() {
    for (user, is_served) in [("north", false), ("chief", true)] {
        each_client(user, |client, service| {
            let outcome = client.ask("TABLE probing").map(drop).map_err(|failure| failure.code);
            assert_eq!(outcome, if is_served { Ok(()) } else { Err("55000".into()) }, "{user} on {service}");
            // The masks without exceptions hold for the chief too.
            for card in ["\"outer\"", "nested", &format!("piped_{service}")] {
                let failure = client.failure(&format!("TABLE {card}"));
                assert!(failure.code == "55000" && !failure.whole.contains("crew"), "{failure:?}");
            }
        });
    }
}

#[test]
fn each_kind_of_mask_keeps_what_it_should() {
    let mut answers = Vec::new();
    each_client("junior", |client, service| {
        let kept =
            "SELECT born, pay, mail ~ '^[0-9a-f]{16}@x.org$', iban ~ '^[A-Z]{2}\\d\\d \\d{4}$' AND iban <> 'BE68 5390',
            abs(seen - DATE '2024-03-01') BETWEEN 1 AND 30 FROM crew ORDER BY id";
        let expected = ["1980-04-01|1000|t|t|t", "1991-10-01|-500|t|t|t", "NULL|NULL|f|NULL|NULL"];
        assert_eq!(client.lines(kept), expected, "{service}");
        let probes = "SELECT count(*) FROM crew WHERE phone LIKE '555%' OR born = '1980-05-17' OR pay = 1234.56";
        assert_eq!(client.lines(probes), ["0"], "{service}");
        client.lines("SET TimeZone = 'Asia/Tokyo'");
        answers.push(client.lines("SELECT mail, iban, min(seen), count(*) FROM crew WHERE id < 3 GROUP BY 1, 2"));
    });
    // Each service has a table of its own, and so a key.
    answers.dedup();
    assert!(answers.len() == SERVICES.len() && answers.iter().all(|rows| rows.len() == 1), "{answers:?}");
}

#[test]
fn policies_hold_on_instants_patterns_joins_and_cards_that_are_no_tables() {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(
        "CREATE TABLE admission (id int, who text, began timestamptz, ended timestamptz, fee float8);
        INSERT INTO admission VALUES (1, 'Ann', '2024-01-31 23:30Z', '2024-01-31 23:45Z', 0.7),
            (2, 'Bo', 'infinity', 'infinity', 'NaN'), (3, 'Cy', NULL, NULL, NULL);
        CREATE TABLE ward (id int, name text); INSERT INTO ward VALUES (1, 'east'), (2, 'shut'), (3, 'west')",
    );
    let project = stand.new_project();
    project.metadata("masking-pattern/token", &json!({"storage": "MEMORY", "prefix": "t"}));
    let cards = [
        hop::table("admission", "pg", "id* who began ended fee"),
        hop::table("ward", "pg", "id* name"),
        hop::query(
            "stay",
            "admission",
            &["INNER ward id id"],
            "ward.name admission.who admission.id",
            "admission.id > 0",
        ),
        hop::free_sql("names", "SELECT * FROM (VALUES ('Ann'), ('Bo')) v (who)"),
        hop::masking("tokens", "QUERY:names", "who=token"),
    ];
    project.service("s", &cards);
    let policy = r#"
        filters = [
            { service = "s", card = "admission", everyone = "id < 3" },
            { service = "s", card = "ward", everyone = "name <> 'shut'" },
            { service = "s", card = "names", everyone = "who <> 'Bo'" },
        ]
        masks = [
            { service = "s", card = "admission", columns = ["who"], kind = "pattern", pattern = "token" },
            { service = "s", card = "admission", columns = ["began"], kind = "truncate_date", unit = "month" },
            { service = "s", card = "admission", columns = ["ended"], kind = "shift_date", days = 1, by = "id" },
            { service = "s", card = "admission", columns = ["fee"], kind = "bucket", width = 0.25 },
        ]"#;
    project.write("scrim.toml", policy);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    client.lines("SET TimeZone = 'Asia/Tokyo'");
    let sql =
        "SELECT began, fee, ended IN ('2024-01-30 23:45Z', '2024-02-01 23:45Z', 'infinity') FROM admission ORDER BY id";
    assert_eq!(client.lines(sql), ["2024-01-01 09:00:00+09|0.50|t", "infinity|NaN|t"]);
    assert_eq!(client.lines("SELECT id, name, who IN (TABLE tokens), who = 'Ann' FROM stay"), ["1|east|t|f"]);
    assert_eq!(client.lines("SELECT count(*) FROM tokens"), ["1"]);
    assert_eq!(client.lines("SELECT col_description('admission'::regclass, 2)"), ["This column is masked."]);
}

#[test]
fn a_card_that_is_not_granted_does_not_exist() {
    let mut guest = Client::connect(SERVED.1.port, "pg", "guest");
    // A NULL in the place of the missing attribute would let every row through.
    assert_eq!(guest.lines("SELECT count(*) FROM JOINED"), ["0"]);
    let listed = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema !~ '_'";
    assert_eq!(guest.lines(listed), ["pg|joined"]);
    for sql in ["TABLE twin", "SELECT 'twin'::regclass", "DELETE FROM twin", "TABLE my.twin"] {
        assert_eq!(guest.failure(sql).whole.replace("twin", "none"), guest.failure(&sql.replace("twin", "none")).whole);
    }
    let plan = guest.lines("EXPLAIN TABLE joined").concat();
    assert!(!plan.contains("crew") && !plan.contains("region"), "{plan}");
    assert_eq!(Client::try_connect(SERVED.1.port, "my", "guest", PASSWORD).err().unwrap().code, "3D000");
}

#[test]
fn no_broken_edit_widens_access() {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (2), (3)");
    let policy = |card, rows| {
        let filter = format!("[[filters]]\nservice = 's'\ncard = '{card}'\neveryone = '{rows}'");
        project.write("scrim.toml", format!("[cache.s]\nseconds = 600\n{filter}"))
    };
    project.service("s", &[hop::table("t", "db", "id")]);
    project.service("copy", &[hop::table("t", "db", "id")]);
    policy("t", "id < 3");
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    let mut count = |service| client.ask(&format!("SELECT count(*) FROM {service}.t")).map(|it| it.lines().concat());
    assert_eq!(count("s").unwrap(), "2");
    let file = policy("t", "id < 2");
    eventually(|| count("s").unwrap() == "1");

    let edits: [(&dyn Fn(), &str); 3] = [
        (&|| drop(policy("typo", "id < 2")), "scrim.toml:5"),
        (&|| std::fs::remove_file(&file).unwrap(), "has no policy left"),
        (&|| drop((project.write("s.hsm", "<source-model>"), policy("t", "id < 2"))), "protects is not known"),
    ];
    for (edit, logged) in edits {
        edit();
        eventually(|| gateway.log().contains(logged));
        assert_eq!([count("s").unwrap(), count("copy").unwrap()], ["1", "1"], "{logged}");
    }

    project.service("s", &[hop::table("t", "db", "id")]);
    project.metadata("source-model-service/copy", &json!([]));
    policy("t", "typo < 2");
    eventually(|| count("s").is_err_and(|failure| failure.code == "55000" && !failure.whole.contains("typo")));
    assert_eq!(count("copy").unwrap_err().code, "55000");
}

#[test]
fn a_policy_opens_no_row_that_a_cards_own_condition_hides() {
    let project = Project::default();
    project.sqlite(
        "db",
        "CREATE TABLE file (id INTEGER, owner TEXT, sealed TEXT, size INTEGER); CREATE TABLE ban (id INTEGER, owner TEXT);
        INSERT INTO file VALUES (1, 'annabel', NULL, 5), (2, 'boris', 'yes', 15), (3, 'cyril', NULL, 25);
        INSERT INTO ban VALUES (1, 'annabel'), (2, 'boris'); ALTER TABLE ban ADD other TEXT",
    );
    let recursive = |test| {
        let rounds = format!("SELECT id, sealed FROM file WHERE id = 1 UNION SELECT 2, s FROM r WHERE {test}");
        format!("WHERE id IN (WITH RECURSIVE r (n, s) AS ({rounds}) SELECT n FROM r)")
    };
    let conditions = [
        ("WHERE id NOT IN (SELECT id FROM ban)", None),
        ("WHERE NOT EXISTS (SELECT 1 FROM ban WHERE ban.id = f.id)", None),
        ("WHERE (SELECT count(*) FROM ban WHERE ban.id = f.id) = 0", None),
        ("LEFT JOIN ban ON ban.id = f.id WHERE ban.id IS NULL", None),
        ("LEFT JOIN ban ON ban.id = f.id GROUP BY f.id HAVING count(ban.id) = 0", None),
        ("EXCEPT SELECT id FROM ban", None),
        ("EXCEPT ALL SELECT id FROM ban", None),
        ("WHERE sealed IS NULL", None),
        ("WHERE coalesce(sealed, 'no') = 'no'", None),
        ("WHERE size < 12", None),
        ("WHERE owner <> 'boris'", None),
        ("JOIN ban ON ban.other = f.owner", None),
        ("WHERE id IN (SELECT id FROM ban)", Some("1")),
        ("WHERE id > 2 OR EXISTS (SELECT 1 FROM ban WHERE ban.id = f.id)", Some("1,3")),
        ("JOIN ban ON ban.owner = f.owner", Some("1")),
        ("LEFT JOIN ban ON ban.id = f.id", Some("1,2,3")),
        ("WHERE id NOT IN (SELECT id FROM file WHERE id > 1)", Some("1")),
        ("WHERE sealed = 'yes' OR id = 3", Some("3")),
        ("UNION SELECT id FROM ban", Some("1,2,3")),
        (&recursive("s IS NULL"), None),
        (&recursive("n < 2"), Some("1,2")),
    ];
    let mut cards = vec![
        hop::hidden(&hop::table("file", "db", "id owner sealed size")),
        hop::table("ban", "db", "id owner other"),
        hop::free_sql("open", "SELECT 2 AS id EXCEPT SELECT id FROM ban"),
    ];
    for (number, (condition, _)) in conditions.iter().enumerate() {
        cards.push(hop::free_sql(&format!("c{number}"), &format!("SELECT f.id FROM file f {condition}")));
    }
    project.service("s", &cards);
    let policy = r#"
        filters = [{ service = "s", card = "ban", everyone = "id = 1" }]
        masks = [
            { service = "s", card = "file", columns = ["sealed"], kind = "null" },
            { service = "s", card = "file", columns = ["size"], kind = "bucket", width = 10 },
            { service = "s", card = "file", columns = ["owner"], kind = "keep_format", domain = "people" },
            { service = "s", card = "ban", columns = ["other"], kind = "keep_format" },
            { service = "s", card = "ban", columns = ["owner"], kind = "keep_format", domain = "people" },
        ]"#;
    project.write("scrim.toml", policy);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    for (number, (condition, ids)) in conditions.into_iter().enumerate() {
        let answer = client.ask(&format!("SELECT id FROM c{number} ORDER BY 1"));
        let outcome = answer.map(|answer| answer.lines().join(",")).map_err(|failure| failure.code);
        assert_eq!(outcome, ids.map(str::to_owned).ok_or("55000".to_owned()), "{condition}");
    }
    assert_eq!(client.lines("TABLE open"), ["2"]);
}
