//! Which certificates a source or a state may show, and logins that are bound to them.

use std::fs;
use std::process::Command;

use scrim_tests::hop::{self, Project};
use scrim_tests::{LOGIN, MariaDb, PASSWORD, Postgres, eventually, scrim, succeed};
use serde_json::json;

/// `ca` and `public` are authorities, and the commands trust `public` as the system's. `v1` and `issued` are made as
/// the databases' manuals say, `own` is its own authority, and `stranger` is from `public`.
const CERTIFICATES: &str = "
    new='-newkey rsa:2048 -nodes'
    for name in ca public; do openssl req -x509 $new -subj /CN=$name -keyout $name.key -out $name.crt; done
    openssl req -x509 $new -sha384 -subj /CN=localhost -keyout own.key -out own.crt
    echo subjectAltName=DNS:localhost > names
    sign() {
        openssl req $new -subj /CN=localhost -keyout $1.key | openssl x509 -req -CA $2.crt -CAkey $2.key -out $1.crt $3 $4
    }
    sign v1 ca; sign issued ca -extfile names; sign stranger public -extfile names
    printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1\ncrlnumber=number' > ca.cnf
    : > index; echo 01 > number; ca='openssl ca -config ca.cnf -cert ca.crt -keyfile ca.key'
    $ca -revoke issued.crt; $ca -gencrl -out ca.crl; chmod -R a+rX .";

struct Trial(Project);

impl Trial {
    fn new() -> Self {
        let project = Project::default();
        succeed(Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(project.home()));
        project.service("s", &[hop::table("link", "db", "encrypted")]);
        Self(project)
    }

    fn file(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.home().join(name)).unwrap()
    }

    /// The output, or else the error.
    fn run(&self, words: &[&str], environment: &[(&str, &str)]) -> Result<String, String> {
        let mut command = scrim();
        command.args(words).current_dir(self.0.home()).env("HOME", self.0.home()).env("SSL_CERT_FILE", "public.crt");
        let output = command.envs(environment.iter().copied()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Whether the source says that its connection is encrypted.
    fn ask(&self, kind: &str, url: &str, password: &str, environment: &[(&str, &str)]) -> Result<bool, String> {
        let url = format!("jdbc:{}://{url}", kind.to_lowercase());
        self.0.metadata(
            "rdbms/db",
            &json!({"rdbms": {kind: {"manualUrl": url, "username": LOGIN, "password": password}}}),
        );
        let query = ["query", "--project", ".", "--service", "s", "--format", "csv", "TABLE link"];
        self.run(&query, environment).map(|rows| rows.ends_with("\n1\n"))
    }

    fn show(&self, postgres: &Postgres, certificate: &str, version: &str) {
        for ending in ["crt", "key"] {
            postgres.install(&format!("{certificate}.{ending}"), &self.file(&format!("{certificate}.{ending}")));
        }
        let mut admin = postgres.connect("postgres");
        let files = [format!("ssl_cert_file = '{certificate}.crt'"), format!("ssl_key_file = '{certificate}.key'")];
        for setting in files.into_iter().chain([format!("ssl_max_protocol_version = '{version}'"), "ssl = on".into()]) {
            admin.lines(&format!("ALTER SYSTEM SET {setting}"));
        }
        admin.lines("SELECT pg_reload_conf()");
        eventually(|| postgres.connect("postgres").lines("SHOW ssl_cert_file") == [format!("{certificate}.crt")]);
    }
}

fn postgres() -> Postgres {
    let postgres = Postgres::start();
    let view = "CREATE VIEW link AS SELECT ssl::int AS encrypted FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    postgres.connect("postgres").lines(view);
    postgres
}

#[test]
fn postgres_sources_and_states_verify_what_libpq_does() {
    let (trial, postgres) = (Trial::new(), postgres());
    let cases = [
        ("v1", "TLSv1.2", "localhost", "prefer", true),
        ("v1", "TLSv1.2", "localhost", "verify-full&sslrootcert=ca.crt", true),
        ("v1", "TLSv1.2", "127.0.0.1", "verify-full&sslrootcert=ca.crt", false),
        ("v1", "TLSv1.2", "localhost", "require&sslrootcert=public.crt", false),
        ("own", "TLSv1.3", "localhost", "require&channel_binding=require", true),
        ("own", "TLSv1.3", "localhost", "verify-full&sslrootcert=own.crt", true),
        ("own", "TLSv1.3", "localhost", "verify-ca&sslrootcert=ca.crt", false),
        ("v1", "TLSv1.3", "localhost", "require&channel_binding=require", true),
        ("stranger", "TLSv1.3", "localhost", "require&sslrootcert=ca.crt", false),
        ("stranger", "TLSv1.3", "localhost", "verify-ca", false),
        ("stranger", "TLSv1.3", "localhost", "verify-full&sslrootcert=ca.crt", false),
        ("stranger", "TLSv1.3", "localhost", "verify-full&sslrootcert=system", true),
        ("stranger", "TLSv1.3", "127.0.0.1", "verify-ca&sslrootcert=system", false),
        ("issued", "TLSv1.3", "localhost", "require&sslrootcert=ca.crt", true),
        ("issued", "TLSv1.3", "localhost", "disable&channel_binding=require", false),
    ];
    let mut wrong = Vec::new();
    for (number, case @ (certificate, version, host, mode, connects)) in cases.into_iter().enumerate() {
        trial.show(&postgres, certificate, version);
        let url = format!("{host}:{}/postgres?sslmode={mode}", postgres.port);
        let source = trial.ask("POSTGRESQL", &url, PASSWORD, &[]);
        let state = format!("postgres://{LOGIN}:{PASSWORD}@{url}");
        let state = trial.run(&["user", "add", &format!("u{number}"), "--no-password", "--state", &state], &[]);
        if source.as_ref().ok() != connects.then_some(&true) || state.is_ok() != connects {
            wrong.push(format!("{case:?}: {source:?} {state:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let url = format!("localhost:{}/postgres?sslmode=require", postgres.port);
    assert!(trial.ask("POSTGRESQL", &url, PASSWORD, &[("PGSSLROOTCERT", "public.crt")]).is_err());
    trial.0.write(".postgresql/root.crt", trial.file("public.crt"));
    assert!(trial.ask("POSTGRESQL", &url, PASSWORD, &[]).is_err());
    trial.0.write(".postgresql/root.crt", trial.file("ca.crt"));
    assert_eq!(trial.ask("POSTGRESQL", &url, PASSWORD, &[]), Ok(true));
    trial.0.write(".postgresql/root.crl", trial.file("ca.crl"));
    assert!(trial.ask("POSTGRESQL", &url, PASSWORD, &[]).unwrap_err().contains("not trusted"));
}

#[test]
fn a_password_may_come_from_the_environment_and_is_kept_from_a_server_that_cannot_bind() {
    let (trial, postgres) = (Trial::new(), postgres());
    trial.show(&postgres, "issued", "TLSv1.3");
    let url = format!("localhost:{}/postgres?channelBinding=require", postgres.port);
    assert_eq!(trial.ask("POSTGRESQL", &url, "", &[("PGPASSWORD", PASSWORD)]), Ok(true));
    let source =
        format!("postgres://{LOGIN}@localhost:{}/postgres?sslmode=require&channel_binding=require", postgres.port);
    trial.run(&["init", "new", "--source", &source], &[("PGPASSWORD", PASSWORD)]).unwrap();

    postgres.install("pg_hba.conf", b"hostssl all all all password\nhostnossl all all all scram-sha-256");
    postgres.connect("postgres").lines("SELECT pg_reload_conf()");
    eventually(|| trial.ask("POSTGRESQL", &url, PASSWORD, &[]).is_err_and(|error| error.contains("channel binding")));
    assert_eq!(trial.ask("POSTGRESQL", &url.replace("require", "prefer"), PASSWORD, &[]), Ok(true));
}

#[test]
fn mariadb_is_verified_against_its_own_authority_alone() {
    let trial = Trial::new();
    let cases = [
        ("stranger", "localhost", "verify-ca&serverSslCert=ca.crt", false),
        ("stranger", "localhost", "verify-full", true),
        ("v1", "localhost", "trust", true),
        ("v1", "localhost", "verify-full&serverSslCert=ca.crt", true),
        ("v1", "127.0.0.1", "verify-full&serverSslCert=ca.crt", false),
        ("v1", "127.0.0.1", "verify-ca&serverSslCert=ca.crt", true),
    ];
    let mut wrong = Vec::new();
    for cases in cases.chunk_by(|a, b| a.0 == b.0) {
        let pem = ["crt", "key"].map(|ending| trial.file(&format!("{}.{ending}", cases[0].0))).concat();
        let mariadb = MariaDb::start_with(Some(&pem));
        mariadb.run(
            "CREATE VIEW link AS SELECT variable_value <> '' AS encrypted FROM information_schema.session_status
            WHERE variable_name = 'SSL_CIPHER'",
        );
        for case @ &(_, host, mode, connects) in cases {
            let outcome =
                trial.ask("MARIADB", &format!("{host}:{}/source?sslMode={mode}", mariadb.port), PASSWORD, &[]);
            wrong
                .extend((outcome.as_ref().ok() != connects.then_some(&true)).then(|| format!("{case:?}: {outcome:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
