//! Secrets, encryption and start-up SQL of source connections, and what `scrim check` learns over them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, PASSWORD, Postgres, Stand, scrim};
use serde_json::{Value, json};

fn connection(project: &Project, name: &str, url: &str, settings: &Value) {
    let mut all = json!({"manualUrl": format!("jdbc:postgresql://{url}"), "username": "scrim", "password": PASSWORD});
    all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    project.metadata(&format!("rdbms/{name}"), &json!({"rdbms": {"POSTGRESQL": all}}));
}

fn named(name: &str, card: &str, table: &str) -> String {
    hop::with(card, &(hop::text("name", name) + &hop::text("tableName", table)))
}

/// Answers as a version 2 key-value store that holds one secret, for one token.
fn start_vault() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let is_allowed =
                head[0].starts_with("GET /v1/secret/data/db ") && head.contains(&"x-vault-token: t0ken".to_owned());
            let (status, body) = match is_allowed {
                true => ("200 OK", json!({"data": {"data": {"password": PASSWORD}}})),
                false => ("403 Forbidden", json!({"errors": []})),
            };
            write!(socket, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    port
}

#[test]
fn passwords_come_from_a_vault_and_start_up_sql_runs() {
    let (stand, project) = (Stand::shared(), Project::default());
    let (url, address) =
        (format!("127.0.0.1:{}/source", stand.postgres.port), format!("http://127.0.0.1:{}", start_vault()));
    stand.postgres.connect("source").lines("CREATE VIEW tenant AS SELECT current_setting('app.tenant', true) AS id");
    for (name, token) in [("good", "t0ken"), ("bad", "wr0ng")] {
        let settings = json!({"vaultAddress": address, "vaultToken": token, "pathPrefix": "secret/data/"});
        project.metadata(
            &format!("variable-resolver/{name}"),
            &json!({"variable-resolver": {"OpenBao-Variable-Resolver": settings}}),
        );
        let attributes = json!({"SQL_CONNECT": "SET app.tenant = 'a;b'; SET TimeZone = 'Asia/Tokyo'"});
        connection(
            &project,
            name,
            &url,
            &json!({"password": format!("#{{{name}:db:password}}"), "attributes": attributes}),
        );
    }
    project.service("s", &["good", "bad"].map(|name| named(name, &hop::table("", name, "id"), "tenant")));
    let gateway = Gateway::start(&project);
    assert_eq!(gateway.connect("s").lines("TABLE good"), ["a;b"]);
    let failure = gateway.connect_as_admin("s").failure("TABLE bad");
    assert!(failure.message.contains("403"), "{failure}");
    assert!(["wr0ng", "t0ken", PASSWORD].iter().all(|secret| !(gateway.log() + &failure.whole).contains(secret)));
}

#[test]
fn sources_are_encrypted_and_verified_as_their_urls_say() {
    let (project, postgres) = (Project::default(), Postgres::start());
    let mut admin = postgres.connect("postgres");
    let certify = |name: &str| {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=source \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
        let mut openssl = Command::new("openssl");
        openssl.current_dir(project.home()).args(request.split_whitespace());
        assert!(
            openssl
                .args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")])
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    certify("server");
    certify("other");
    for file in ["server.key", "server.crt"] {
        postgres.install(file, &fs::read(project.home().join(file)).unwrap());
    }
    admin.lines("CREATE VIEW link AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
    let modes = [
        ("disabled", "127.0.0.1", "disable", Some("f")),
        ("required", "127.0.0.1", "require", Some("t")),
        ("verified", "127.0.0.1", "verify-full&sslrootcert=${PROJECT_HOME}/server.crt", Some("t")),
        ("any_name", "localhost", "verify-ca&sslrootcert=${PROJECT_HOME}/server.crt", Some("t")),
        ("wrong_name", "localhost", "verify-full&sslrootcert=${PROJECT_HOME}/server.crt", None),
        ("wrong_issuer", "127.0.0.1", "verify-ca&sslrootcert=${PROJECT_HOME}/other.crt", None),
    ];
    for (name, host, mode, _) in modes {
        connection(&project, name, &format!("{host}:{}/postgres?sslmode={mode}", postgres.port), &json!({}));
    }
    project.service("s", &modes.map(|(name, ..)| named(name, &hop::table("", name, "ssl"), "link")));
    assert!(Gateway::start(&project).connect("s").failure("TABLE required").code.starts_with("08"));

    admin.lines("ALTER SYSTEM SET ssl = on");
    admin.lines("SELECT pg_reload_conf()");
    while postgres.connect("postgres").lines("SHOW ssl") != ["on"] {}
    let gateway = Gateway::start(&project);
    for (name, _, _, expected) in modes {
        let answer = gateway.connect("s").ask(&format!("TABLE {name}"));
        assert_eq!(
            answer.as_ref().ok().map(|answer| answer.lines().concat()).as_deref(),
            expected,
            "{name}: {answer:?}"
        );
    }
}

#[test]
fn check_compares_cards_with_their_live_tables() {
    let (stand, table) = (
        Stand::shared(),
        "CREATE TABLE drifted (a int, b varchar(9), c decimal(5,2), d int, e int, PRIMARY KEY (a, d))",
    );
    let project = stand.new_project();
    stand.postgres.connect("source").lines(table);
    stand.mariadb.run(table);
    project.sqlite("lite", table);
    for source in ["pg", "my", "lite"] {
        let card = hop::table("drifted", source, "a:Integer* b c:Integer d:Integer gone");
        project.service("s", &[card.replace("<name>b</name>", "<name>b</name><length>20</length>")]);
        let output = scrim().args(["check", "--project"]).arg(project.home()).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        let expected = [
            r#"column "gone" was not found"#,
            r#"column "b" has length 20 here, and is character varying(9)"#,
            r#"column "c" is declared as Integer, and is numeric(5,2)"#,
            r#"column "d" is only in the source's primary key"#,
            r#"leaves out the source's "e""#,
        ];
        assert!(expected.iter().all(|line| report.contains(line)) && !report.contains("\"a\""), "{source}: {report}");
        assert_eq!(output.status.code(), Some(1));
    }
}
