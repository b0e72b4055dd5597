//! `scrim exposure`, and what `scrim check` says of policies.

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use scrim_tests::scrim;
use serde_json::json;

const POLICY: &str = r#"[roles]
clerk = { cards.s = ["m"] }
chief = {}

[[filters]]
service = "s"
card = "t"
rows.clerk = "town = :town"
except = ["chief"]

[[masks]]
service = "s"
card = "m"
columns = ["town"]
kind = "keep_last"
characters = 2
except = ["chief"]
"#;

fn project(more: impl FnOnce(&Project) -> Vec<String>) -> Project {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE t (id INTEGER PRIMARY KEY, email TEXT, town TEXT)");
    project.metadata("masking-pattern/token", &json!({"storage": "MEMORY"}));
    let own = vec![
        hop::hidden(&hop::table("t", "db", "id:Integer* email town")),
        hop::masking("m", "TABLE:t", "email=token town"),
    ];
    project.service("s", &[own, more(&project)].concat());
    project
}

/// Whether it succeeded, and all that it printed.
fn run(project: &Project, words: &[&str]) -> (bool, String) {
    let output = scrim().current_dir(project.home()).args(words).arg("--project").arg(project.home()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn piped(project: &Project, sql: &str) -> String {
    Pipeline::from("TableInput", &format!("connection=db; sql={sql};")).card(project, "x", "email")
}

#[test]
fn the_report_says_who_reaches_what_without_a_source() {
    let project = project(|_| Vec::new());
    project.write("scrim.toml", POLICY);
    std::fs::remove_file(project.home().join("db.db")).unwrap();
    let expected = r#"role chief, if granted the service:
  db:t.email -> s.m.email: masked by pattern "token" by value; through t
  db:t.town -> s.m.town: raw; through t
role clerk:
  db:t.email -> s.m.email: masked by pattern "token" by value; through t; rows by t: town = :town
  db:t.town -> s.m.town: masked by keep_last 2; through t; rows by t: town = :town
roles chief, clerk together:
  db:t.email -> s.m.email: masked by pattern "token" by value; through t
  db:t.town -> s.m.town: raw; through t
"#;
    assert_eq!(run(&project, &["exposure"]), (true, expected.to_owned()));
}

#[test]
fn the_report_follows_free_sql_and_pipelines() {
    for (sql, expected) in [
        (
            "WITH w AS (SELECT email AS e FROM t) SELECT e FROM w UNION ALL SELECT 'x'",
            "db:t.email -> s.x.e: raw; through t",
        ),
        ("SELECT (SELECT max(email) FROM t) AS e", "db:t.email -> s.x.e: raw; computed by the SQL of x"),
        ("SELECT id FROM t WHERE email > 'a'", "db:t.email -> the choice of rows in s.x: raw"),
        ("SELECT email FROM m", "db:t.email -> s.x.email: masked by pattern \"token\" by value; through t > m"),
        ("SELECT town -> 'a' FROM t", "db:t.email -> perhaps s.x.*: raw"),
    ] {
        let (_, report) = run(&project(|_| vec![hop::free_sql("x", sql)]), &["exposure"]);
        assert!(report.contains(expected), "{sql}: {report}");
    }
    let (_, report) = run(&project(|project| vec![piped(project, "SELECT email FROM t")]), &["exposure"]);
    assert!(report.contains("db:t.email -> perhaps s.x.email: raw") && !report.contains("db:t.id"), "{report}");
}

#[test]
fn a_saved_report_fails_what_is_wider_and_nothing_else() {
    let project = project(|_| Vec::new());
    project.write("scrim.toml", POLICY);
    project.write("saved.json", run(&project, &["exposure", "--format", "json"]).1);
    for (from, to, is_wider) in [
        ("", "", false),
        ("except = [\"chief\"]", "", false),
        ("kind = \"keep_last\"\ncharacters = 2", "kind = \"null\"", false),
        ("cards.s = [\"m\"]", "", false),
        ("characters = 2", "characters = 3", true),
        ("town = :town", "true", true),
        ("chief = {}", "chief = { services = [\"s\"] }", true),
        ("rows.clerk", "everyone", true),
        ("2\nexcept = [", "2\nexcept = [\"clerk\", ", true),
    ] {
        project.write("scrim.toml", POLICY.replace(from, to));
        let (passed, said) = run(&project, &["exposure", "--against", "saved.json"]);
        assert!(passed != is_wider && said.contains("exposure is wider") == is_wider, "{to}: {said}");
    }
    let (passed, said) = run(&project, &["exposure", "--against", "scrim.toml"]);
    assert!(!passed && said.contains("cannot read the report scrim.toml"), "{said}");
}

#[test]
fn check_warns_of_a_way_round_a_mask() {
    let report = |card: &dyn Fn(&Project) -> String| run(&project(|project| vec![card(project)]), &["check"]).1;
    for bypass in [
        hop::with(&hop::table("x", "db", "email"), &hop::text("tableName", "t")),
        hop::query("x", "t", &[], "t.Email", ""),
        hop::json("x", "TABLE:t", "Email", "a:String=$.a"),
        hop::masking("x", "TABLE:t", "email"),
        hop::free_sql("x", "SELECT email AS contact FROM t"),
    ] {
        let report = report(&|_| bypass.clone());
        assert!(report.contains("masked column \"email\" can be read raw through \"s\".\"x\""), "{report}");
    }
    assert!(report(&|project| piped(project, "SELECT email FROM t")).contains("may be read raw through \"s\".\"x\""));
    for sound in [hop::masking("x", "MASKING:m", "email"), hop::free_sql("x", "SELECT town FROM t")] {
        assert_eq!(report(&|_| sound.clone()), "no problems found\n");
    }
}

#[test]
fn check_warns_of_a_way_round_a_policy() {
    let project = project(|_| {
        vec![hop::free_sql("x", "SELECT town FROM t"), hop::free_sql("y", "SELECT email FROM m WHERE town > 'a'")]
    });
    project.write("scrim.toml", POLICY.replace("card = \"t\"", "card = \"m\""));
    let (passed, report) = run(&project, &["check"]);
    for expected in [
        "rows that it removes can be read through",
        "\"town\" can be read raw",
        "\"y\" picks its rows by",
        "could pass more rows",
    ] {
        assert!(passed && report.contains(expected), "{report}");
    }
}

#[test]
fn a_policy_that_names_nothing_is_an_error_with_its_line() {
    let project = project(|_| Vec::new());
    for (from, to, line, cause) in [
        ("cards.s", "cards.z", 2, "no enabled service is called \"z\""),
        ("[\"m\"]", "[\"t\"]", 2, "no visible card \"t\""),
        ("[[filters]]", "[[filter]]", 5, "unknown field `filter`"),
        ("card = \"t\"", "card = \"z\"", 7, "no card \"z\""),
        ("rows.clerk", "rows.clerc", 8, "no role is called \"clerc\""),
        ("town = :town", "city = :town", 8, "\"city\" does not exist"),
        ("town = :town", "town = = 1", 8, "syntax error"),
        ("town = :town", " ", 8, "syntax error"),
        ("town = :town", "-- none", 8, "syntax error"),
        ("town = :town", "town = $1", 8, "write an attribute as :name"),
        ("town = :town", "true) LIMIT (1", 8, "cannot be read"),
        ("town = :town", "town::date > 'today'", 8, "CURRENT_DATE"),
        ("[\"town\"]", "[\"city\"]", 14, "no column \"city\""),
        ("\"keep_last\"\ncharacters = 2", "\"bucket\"\nwidth = 2", 14, "does not fit type text"),
        ("\"keep_last\"", "\"email\"", 15, "takes no `characters`"),
        ("characters = 2", "", 15, "needs `characters`"),
        ("\"keep_last\"\ncharacters = 2", "\"pattern\"\npattern = \"z\"", 16, "not found"),
    ] {
        project.write("scrim.toml", POLICY.replace(from, to));
        let (passed, report) = run(&project, &["check"]);
        assert!(
            !passed && report.contains(&format!("scrim.toml:{line}: ")) && report.contains(cause),
            "{to}: {report}"
        );
    }
}
