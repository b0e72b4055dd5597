//! Real PostgreSQL and MariaDB servers. Each has the login `scrim`, with the tests' one password.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;
use std::process::Command;

use crate::process::{Daemon, Home, free_port, succeed};
use crate::{Client, PASSWORD};

pub const LOGIN: &str = "scrim";

pub struct Postgres {
    pub port: u16,
    daemon: Daemon,
}

impl Postgres {
    /// A program of PostgreSQL 15, from `SCRIM_TEST_POSTGRES_BIN` or where Debian puts it.
    pub fn program(name: &str) -> PathBuf {
        PathBuf::from(
            std::env::var_os("SCRIM_TEST_POSTGRES_BIN").unwrap_or_else(|| "/usr/lib/postgresql/15/bin".into()),
        )
        .join(name)
    }

    /// Its databases are UTF-8 with collation C unless they say otherwise, and its log holds every statement.
    pub fn start() -> Self {
        Self::start_on(free_port(), &[])
    }

    pub fn start_on(port: u16, settings: &[&str]) -> Self {
        let home = Home::new(true);
        fs::write(home.path.join("password"), PASSWORD).unwrap();
        let options = [
            "-D",
            "data",
            "-U",
            LOGIN,
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ];
        succeed(home.command(Self::program("initdb")).args(options));
        let mut server = Command::new(Self::program("postgres"));
        server.args(["-D", "data", "-p", &port.to_string(), "-h", "127.0.0.1", "-k", ""]);
        let defaults = ["fsync=off", "jit=off", "TimeZone=UTC", "log_statement=all", "max_connections=200"];
        server.args(defaults.iter().chain(settings).flat_map(|setting| ["-c", setting]));
        let daemon = home.start("QUIT", &server);
        daemon.wait_until(|| Client::try_connect(port, "postgres", LOGIN, PASSWORD).is_ok());
        Self { port, daemon }
    }

    pub fn connect(&self, database: &str) -> Client {
        Client::connect(self.port, database, LOGIN)
    }

    /// Writes a file into the data folder, for the server's eyes only.
    pub fn install(&self, name: &str, content: &[u8]) {
        let (file, owner) = (self.daemon.home.join("data").join(name), fs::metadata(&self.daemon.home).unwrap().uid());
        fs::write(&file, content).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&file, Some(owner), None).unwrap();
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }
}

pub struct MariaDb {
    pub port: u16,
    daemon: Daemon,
}

impl MariaDb {
    /// It has the database `source`, ignores case, and keeps a time zone other than UTC.
    pub fn start() -> Self {
        let (home, port) = (Home::new(true), free_port());
        let [data, setup] = ["data", "setup.sql"].map(|name| home.path.join(name).display().to_string());
        let grant = format!(
            "CREATE DATABASE source CHARACTER SET utf8mb4;\nGRANT ALL ON *.* TO {LOGIN}@'%' IDENTIFIED BY '{PASSWORD}';\n"
        );
        fs::write(&setup, grant).unwrap();
        let common = [
            "--no-defaults",
            &format!("--datadir={data}"),
            "--innodb-log-file-size=4M",
            "--innodb-flush-log-at-trx-commit=0",
            "--skip-name-resolve",
        ];
        succeed(home.command("mariadb-install-db").args(common).arg("--skip-test-db"));
        let mut server = Command::new(
            ["/usr/sbin/mariadbd"].into_iter().find(|path| fs::exists(path).unwrap_or(false)).unwrap_or("mariadbd"),
        );
        server.args(common).args([
            format!("--port={port}"),
            format!("--socket={data}/socket"),
            format!("--init-file={setup}"),
        ]);
        server.args(["--bind-address=127.0.0.1", "--default-time-zone=-03:30"]);
        let started = Self { port, daemon: home.start("KILL", &server) };
        started.daemon.wait_until(|| started.client("SELECT 1").output().is_ok_and(|output| output.status.success()));
        started
    }

    fn client(&self, sql: &str) -> Command {
        let mut client = Command::new("mariadb");
        client.args([
            "--no-defaults",
            "--default-character-set=utf8mb4",
            "-N",
            "-h127.0.0.1",
            &format!("-P{}", self.port),
            &format!("-u{LOGIN}"),
        ]);
        client.env("MYSQL_PWD", PASSWORD).args(["source", "-e", sql]);
        client
    }

    /// Runs statements, and gives what they print.
    pub fn run(&self, sql: &str) -> String {
        succeed(&mut self.client(sql))
    }
}
