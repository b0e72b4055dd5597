//! The `scrim` commands, as a shell runs them.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use scrim_tests::hop::{self, Project};
use scrim_tests::{Client, Failure, Gateway, scrim};
use serde_json::{Value, json};

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

fn run(command: &mut Command, input: &str) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), out, err }
}

fn shop() -> Project {
    let project = Project::default();
    let rows = "(1, 'plain'), (20, 'a, \"b\"'), (3, ''), (4, NULL)";
    project.sqlite("db", &format!("CREATE TABLE t (n INTEGER, s TEXT); INSERT INTO t VALUES {rows}"));
    project.metadata("masking-pattern/token", &json!({"prefix": "t-", "storage": "MEMORY"}));
    let raw = hop::with(&hop::hidden(&hop::table("raw", "db", "n:Integer* s")), &hop::text("tableName", "t"));
    project.service(
        "shop",
        &[raw, hop::masking("masked", "TABLE:raw", "n:Integer* s=token"), hop::table("t", "db", "n s")],
    );
    project
}

/// With the project given by its variable.
fn on(project: &Project, words: &[&str]) -> Outcome {
    run(scrim().env("SCRIM_PROJECT", project.home()).env("SCRIM_SERVICE", "shop").args(words), "")
}

#[test]
fn query_prints_a_table() {
    let outcome = on(&shop(), &["query", "SELECT n, s || chr(27) AS text FROM t WHERE n <> 3 ORDER BY n"]);
    let expected =
        ["  n | text", "----+--------------", r"  1 | plain\u{1b}", "  4 |", r#" 20 | a, "b"\u{1b}"#, "(3 rows)"];
    assert_eq!(outcome.out.lines().collect::<Vec<_>>(), expected, "{}", outcome.err);
}

#[test]
fn query_prints_csv_that_tells_null_from_empty() {
    let outcome = on(&shop(), &["query", "--format", "csv", "SELECT * FROM t ORDER BY n"]);
    assert_eq!(outcome.out, "n,s\n1,plain\n3,\"\"\n4,\n20,\"a, \"\"b\"\"\"\n", "{}", outcome.err);
}

#[test]
fn query_prints_json_with_typed_values() {
    let sql = r#"SELECT n, s, n > 1 AS more, 'NaN'::float8 AS nan, '{{1,NULL}}'::int[] AS grid, '{"a": [1]}'::jsonb AS doc
                 FROM t WHERE n = 4"#;
    let printed = |sql| serde_json::from_str::<Value>(&on(&shop(), &["query", "--format", "json", sql]).out).unwrap();
    assert_eq!(
        printed(sql),
        json!([{"n": 4, "s": null, "more": true, "nan": "NaN", "grid": [[1, null]], "doc": {"a": [1]}}])
    );
    assert_eq!(printed("SELECT 1 WHERE false"), json!([]));
}

#[test]
fn a_failed_query_exits_1_and_names_the_cause() {
    let project = shop();
    for (words, cause) in [
        (&["query", "TABLE raw"][..], "42P01"),
        (&["query", "SELECT 1; SELECT 2"], "one statement"),
        (&["query", "--row-limit", "2", "TABLE t"], "54000"),
        (&["query", "--service", "absent", "TABLE t"], "absent"),
    ] {
        let outcome = on(&project, words);
        assert_eq!((outcome.status, outcome.out.as_str()), (1, ""));
        assert!(outcome.err.contains(cause), "{}", outcome.err);
    }
}

#[test]
fn query_gives_a_servers_tokens_only_with_its_state() {
    let (project, sql) = (shop(), "SELECT s FROM masked WHERE n = 1");
    let state = project.home().join("state");
    let token = Gateway::start_with(&project, Some(&state), &[]).connect("shop").lines(sql).remove(0);
    assert!(on(&project, &["query", "--state", state.to_str().unwrap(), sql]).out.contains(&token));
    let unkeyed = on(&project, &["query", sql]).out;
    assert!(unkeyed.contains("t-") && !unkeyed.contains(&token), "{unkeyed}");
}

#[test]
fn check_gives_the_file_and_line_of_an_error() {
    let project = shop();
    assert_eq!(on(&project, &["check"]).status, 0);
    project.service("bad", &[hop::table("t", "db", "n"), hop::free_sql("broken", "SELECT missing FROM t")]);
    let outcome = on(&project, &["check"]);
    assert!(outcome.status == 1 && outcome.out.contains("bad.hsm:3: "), "{}", outcome.out);
    let problems: Value = serde_json::from_str(&on(&project, &["check", "--format", "json"]).out).unwrap();
    assert_eq!(
        ["severity", "card", "line"].map(|key| problems[0][key].clone()),
        [json!("error"), json!("broken"), json!(3)]
    );
}

#[test]
fn wrong_usage_exits_2() {
    let project = shop();
    for words in [
        &[][..],
        &["serve", "--listen", "5433"],
        &["serve", "--memory-limit", "plenty"],
        &["serve", "--tls-cert", "server.crt"],
        &["user", "add", "ana"],
    ] {
        assert_eq!(on(&project, words).status, 2, "{words:?}");
    }
}

#[test]
fn serve_refuses_to_listen_beyond_loopback_without_tls() {
    let project = shop();
    let state = project.home().join("state");
    let outcome = on(&project, &["serve", "--state", state.to_str().unwrap(), "--listen", "0.0.0.0:0"]);
    assert!(outcome.status == 1 && outcome.err.contains("--allow-plaintext"), "{}", outcome.err);
}

#[test]
fn a_user_added_to_the_default_state_can_log_in_at_once() {
    let (project, folder) = (shop(), tempfile::tempdir().unwrap());
    let gateway = Gateway::start_with(&project, Some(&folder.path().join("scrim")), &[]);
    let words = ["user", "add", "ana", "--password-stdin", "--grant", "shop"];
    let add = || run(scrim().env("XDG_STATE_HOME", folder.path()).args(words), " two words \r\n");
    assert_eq!([add().status, add().status], [0, 1]);
    let mut client = Client::try_connect(gateway.port, "shop", "ana", " two words ").unwrap();
    assert_eq!(client.lines("SELECT current_user, count(*) FROM t"), ["ana|4"]);
}

/// Is killed if its test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn the_demo_answers_its_own_tour_and_stops_cleanly() {
    let mut demo = Running(scrim().args(["demo", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut printed = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = printed.find_map(|line| Some(line.split_once("postgresql://")?.1.to_owned())).unwrap();
    let [user, password, _, port, database] = url.split([':', '@', '/']).collect::<Vec<_>>()[..] else {
        panic!("{url}")
    };
    let mut client = Client::try_connect(port.parse().unwrap(), database, user, password).unwrap();

    let home = loop {
        let line = printed.next().unwrap();
        if line.ends_with(';') {
            assert!(!client.lines(&line).is_empty(), "{line}");
        } else if let Some(rest) = line.strip_prefix("The Hop project is in ") {
            break rest.split_once(". ").unwrap().0.to_owned();
        }
    };
    assert_eq!(client.failure("TABLE customer_private").code, "42P01");
    assert_eq!(
        client.lines("SELECT count(*), count(phone), bool_and(name LIKE 'Customer %') FROM customer"),
        ["500|0|t"]
    );
    assert_eq!(client.lines("SELECT count(*), count(DISTINCT carrier) FROM shipment_event"), ["9600|3"]);
    assert_eq!(client.lines("SELECT target FROM sales_target WHERE category = 'Lighting'"), ["245500.00"]);
    let mut agent = Client::try_connect(port.parse().unwrap(), database, "agent", password).unwrap();
    assert_eq!(agent.lines("SELECT DISTINCT city, to_char(joined, 'MM-DD') FROM customer"), ["Ghent|01-01"]);
    assert_eq!(agent.failure("TABLE orders").code, "42P01");
    assert_eq!(run(scrim().args(["check", "--project", &home]), "").out, "no problems found\n");

    assert_eq!(run(Command::new("sh").args(["-c", &format!("kill -TERM {}", demo.0.id())]), "").status, 0);
    assert_eq!(Failure::of(&client.receive().unwrap().1).code, "57P01");
    assert!(demo.0.wait().unwrap().success() && !Path::new(&home).exists());
}
