//! `kill -9` at random moments of a change to the state, in a folder and in PostgreSQL.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use scrim_tests::{Gateway, Postgres, READER, free_port, manage, scrim};
use serde_json::Value;

use crate::Report;
use crate::stand::{POSTGRES_SETTINGS, Stand};

const ATTEMPTS: usize = 100;
/// So many that most of the command's time is spent inside its transaction.
const ROLES: usize = 300;

pub fn run(stand: &mut Stand, _: Duration, report: &mut Report) {
    let (folder, mut server) = (tempfile::tempdir().unwrap(), Postgres::start_on(free_port(), POSTGRES_SETTINGS));
    attempt_all(stand, ("a folder", &folder.path().display().to_string()), report, || {});
    attempt_all(stand, ("PostgreSQL", &server.url("postgres")), report, || {
        server.kill();
        server.restart(POSTGRES_SETTINGS);
    });
}

fn add_user(state: &str, number: usize) -> Child {
    let mut command = scrim();
    command.args(["user", "add", &format!("user{number}"), "--no-password", "--state", state]);
    command.args((0..ROLES).map(|role| format!("--role=role{role}")));
    command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// Each attempt kills the command. Every twentieth also kills a gateway, and has `crash` kill the state's server.
fn attempt_all(stand: &Stand, (kind, state): (&str, &str), report: &mut Report, mut crash: impl FnMut()) {
    manage(state, &format!("user add {READER} --password-stdin --grant bank")).unwrap();
    let serve = || Gateway::serve(stand.project.home(), state, &[]);
    let masked = |gateway: &Gateway| gateway.connect("bank").lines("SELECT name FROM masked WHERE id = 1");
    let mut gateway = serve();
    let (token, began) = (masked(&gateway), Instant::now());
    assert!(add_user(state, 0).wait().unwrap().success());
    let (usual, mut acknowledged) = (began.elapsed(), vec!["user0".to_owned()]);
    for number in 1..=ATTEMPTS {
        let mut command = add_user(state, number);
        std::thread::sleep(usual.mul_f64(rand::random_range(0.0..1.8)));
        if number % 20 == 0 {
            gateway.signal("KILL");
            crash();
            gateway = serve();
        }
        command.kill().unwrap();
        if command.wait_with_output().unwrap().stdout.starts_with(b"added") {
            acknowledged.push(format!("user{number}"));
        }
    }
    let users: Vec<Value> = serde_json::from_str(&gateway.manage("user list --format json")).unwrap();
    let lost = acknowledged.iter().filter(|name| !users.iter().any(|user| user["name"] == **name)).count();
    let partial =
        users.iter().filter(|user| user["name"] != READER && user["roles"].as_array().unwrap().len() != ROLES).count();
    let (done, cut) = (acknowledged.len(), ATTEMPTS + 1 - acknowledged.len());
    report.check(
        lost + partial == 0 && cut > 0 && masked(&gateway) == token,
        format!("in {kind}: {done} changes acknowledged and {cut} cut short; {lost} lost and {partial} half made"),
    );
}
