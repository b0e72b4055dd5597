//! `data/state-0.1.0` is a state folder as release 0.1.0 left it, after `made-by.sql`. Never renew it.

use std::path::Path;
use std::process::Command;

use scrim_tests::{Gateway, succeed};

use crate::shop::{log_in, shop};

#[test]
fn it_opens_whole() {
    let (project, kept) = (shop(), Path::new(env!("CARGO_MANIFEST_DIR")).join("data/state-0.1.0"));
    let state = project.home().join("state");
    succeed(Command::new("cp").arg("-R").arg(kept.join("state")).arg(&state));
    let gateway = Gateway::serve(project.home(), &state, &[]);
    let read = |name: &str| std::fs::read_to_string(kept.join(name)).unwrap();
    let mut writer = log_in(&gateway, "writer").unwrap();
    let answers: Vec<_> = read("asked.sql").lines().flat_map(|sql| writer.lines(sql)).collect();
    assert_eq!(answers, Vec::from_iter(read("answered.txt").lines()));

    let mut guest = log_in(&gateway, "guest").unwrap();
    assert_eq!(guest.lines("SELECT count(*) FROM work.copied"), ["3"]);
    assert_eq!(guest.failure("TABLE work.kinds").code, "42P01");
    // It was stored before views were refused such calls.
    assert_eq!(writer.failure("TABLE work.meddling").code, "42501");
    assert_eq!(writer.failure("INSERT INTO work.kinds (id) VALUES (1)").code, "23505");
    writer.lines("INSERT INTO work.kinds (id) VALUES (50); REFRESH MATERIALIZED VIEW work.totals");
    drop(gateway);
    let gateway = Gateway::serve(project.home(), &state, &[]);
    assert_eq!(log_in(&gateway, "writer").unwrap().lines("TABLE work.totals"), ["20"]);
}
