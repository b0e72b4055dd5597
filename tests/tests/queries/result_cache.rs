//! Which results a service's cache gives again, and to whom.

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, eventually, scrim};

/// The services `kept`, `brief` and `live`, over one counter.
fn project() -> (Project, rusqlite::Connection) {
    let project = Project::default();
    let database = project.sqlite("db", "CREATE TABLE counter (n INTEGER); INSERT INTO counter VALUES (1)");
    for service in ["kept", "brief", "live"] {
        project.service(service, &[hop::table("counter", "db", "n")]);
    }
    project.write("scrim.toml", "[cache.kept]\nseconds = 3600\nmegabytes = 1\n[cache.brief]\nseconds = 1\n");
    (project, database)
}

#[test]
fn only_the_same_statement_of_the_same_user_finds_a_result() {
    let (project, database) = project();
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("kept");
    client.lines("CREATE TEMP TABLE own AS SELECT 1 AS one");
    let statements = [
        ("SELECT n FROM counter", "1"),
        ("SELECT n FROM counter WHERE 'a' = 'a'", "1"),
        ("SELECT n FROM live.counter", "2"),
        ("SELECT n FROM counter WHERE EXISTS (TABLE live.counter)", "2"),
        ("SELECT n FROM counter, own", "2"),
        ("SELECT n FROM counter WHERE random() < 2", "2"),
        ("SELECT n FROM counter WHERE now() > '2000-01-01'", "2"),
        ("SELECT n FROM counter WHERE current_setting('application_name') IS NOT NULL", "2"),
        ("SELECT n FROM counter, generate_series(1, 100000)", "2"),
    ];
    statements.iter().for_each(|(sql, _)| assert_eq!(client.lines(sql)[0], "1", "{sql}"));
    database.execute("UPDATE counter SET n = 2", []).unwrap();
    statements.iter().for_each(|(sql, now)| assert_eq!(client.lines(sql)[0], *now, "{sql}"));
    assert_eq!(client.lines(statements[8].0).len(), 100_000);
    assert!(client.lines("SELECT n FROM counter WHERE 'a' = 'b'").is_empty());
    assert_eq!(gateway.connect_as_admin("kept").lines(statements[0].0), ["2"]);
}

#[test]
fn a_result_ends_with_its_time_or_its_model() {
    let (project, database) = project();
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("kept");
    let [kept, brief] = ["TABLE counter", "SELECT a.n FROM counter a, brief.counter b"];
    assert_eq!([client.lines(kept), client.lines(brief)], [["1"], ["1"]]);
    database.execute("UPDATE counter SET n = 2", []).unwrap();
    eventually(|| client.lines(brief) == ["2"]);
    assert_eq!(client.lines(kept), ["1"]);
    project.service("kept", &[hop::hidden(&hop::table("counter", "db", "n"))]);
    eventually(|| client.ask(kept).is_err_and(|failure| failure.code == "42P01"));
}

#[test]
fn a_setting_that_names_nothing_is_an_error_with_its_line() {
    let (project, _) = project();
    for (text, expected) in [
        ("\n[cache.absent]\nseconds = 5", "scrim.toml:2: no enabled service is called \"absent\""),
        ("[cache.kept]\nseconds = 5\nsize = 1", "scrim.toml:3: unknown field `size`"),
    ] {
        project.write("scrim.toml", text);
        let output = scrim().args(["check", "--project"]).arg(project.home()).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && said.contains(expected), "{said}");
    }
}
