//! The `scrim` binary.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::Client;
use crate::hop::Project;
use crate::process::{Daemon, Home, free_port, succeed};

pub const PASSWORD: &str = "pw-of-the-tests";
/// Both are granted every service of the project but those whose name starts with `closed`.
pub const READER: &str = "reader";
pub const ADMIN: &str = "operator";

/// `SCRIM_TEST_BINARY`, or else the binary that was built with these tests.
pub fn scrim() -> Command {
    let built = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("scrim");
    let binary = std::env::var_os("SCRIM_TEST_BINARY").map_or_else(built, Into::into);
    assert!(binary.exists(), "build the workspace first, as scripts/test does");
    Command::new(binary)
}

pub struct Gateway {
    pub port: u16,
    daemon: Daemon,
}

impl Gateway {
    /// With a state of its own.
    pub fn start(project: &Project) -> Self {
        Self::start_with(project, None, &[])
    }

    /// The users are added if `state` does not exist yet.
    pub fn start_with(project: &Project, state: Option<&Path>, options: &[&str]) -> Self {
        let (home, port) = (Home::new(false), free_port());
        let state = state.map_or_else(|| home.path.join("state"), Path::to_owned);
        if !state.exists() {
            let password = home.path.join("password");
            fs::write(&password, PASSWORD).unwrap();
            for (name, role) in [(READER, None), (ADMIN, Some("--admin"))] {
                let grants = project
                    .services()
                    .into_iter()
                    .filter(|service| !service.starts_with("closed"))
                    .flat_map(|service| ["--grant".to_owned(), service]);
                let mut add = scrim();
                add.args(["user", "add", name, "--password-stdin", "--state"]).arg(&state).args(grants).args(role);
                succeed(add.stdin(fs::File::open(&password).unwrap()));
            }
        }
        let mut server = scrim();
        server
            .args(["serve", "--listen", &format!("127.0.0.1:{port}"), "--project"])
            .arg(project.home())
            .arg("--state")
            .arg(state)
            .args(options);
        let daemon = home.start("TERM", &server);
        daemon.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, daemon }
    }

    pub fn connect(&self, database: &str) -> Client {
        Client::connect(self.port, database, READER)
    }

    pub fn connect_as_admin(&self, database: &str) -> Client {
        Client::connect(self.port, database, ADMIN)
    }

    /// In bytes, as Linux reports it.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.daemon.server_id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }
}
