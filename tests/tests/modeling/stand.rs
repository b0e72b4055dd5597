//! A project's folder, and the commands run on it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use scrim_tests::hop::Project;
use scrim_tests::{Client, Postgres, scrim};
use tempfile::TempDir;

pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command, input: &str) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Most commands do not read it.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), out, err }
}

/// A new database of the shared server.
pub fn database(name: &str, sql: &str) -> Client {
    POSTGRES.connect("postgres").lines(&format!("CREATE DATABASE {name}"));
    let mut client = POSTGRES.connect(name);
    client.lines(sql);
    client
}

pub struct Home {
    pub path: PathBuf,
    /// Its only one.
    service: String,
    _folder: Option<TempDir>,
}

impl Home {
    /// The project that `scrim init` makes, with nothing masked.
    pub fn init(service: &str, url: &str) -> Self {
        Self::init_with(service, url, &["--no-mask"])
    }

    pub fn init_with(service: &str, url: &str, options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("my project");
        let outcome = run(scrim().arg("init").arg(&path).args(["--source", url]).args(options), "");
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        Self { path, service: service.to_owned(), _folder: Some(folder) }
    }

    pub fn on_postgres(name: &str, sql: &str) -> (Self, Client) {
        let client = database(name, sql);
        (Self::init(name, &POSTGRES.url(name)), client)
    }

    pub fn of(project: &Project, service: &str) -> Self {
        Self { path: project.home().to_owned(), service: service.to_owned(), _folder: None }
    }

    pub fn run(&self, words: &[&str], input: &str) -> Outcome {
        let mut command = scrim();
        command.args(words).env("SCRIM_PROJECT", &self.path);
        if self.path.join("environment.json").exists() {
            command.env("SCRIM_ENVIRONMENT", self.path.join("environment.json"));
        }
        run(&mut command, input)
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, words: &[&str]) -> String {
        let outcome = self.run(words, "");
        assert_eq!(outcome.status, 0, "{}{}", outcome.out, outcome.err);
        outcome.out
    }

    /// All that a command which must fail has printed.
    #[track_caller]
    pub fn fails(&self, words: &[&str]) -> String {
        let outcome = self.run(words, "");
        assert_eq!(outcome.status, 1, "{}{}", outcome.out, outcome.err);
        outcome.out + &outcome.err
    }

    /// As CSV, with a space for each line end.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> String {
        self.ok(&["query", "--service", &self.service, "--format", "csv", sql]).trim_end().replace('\n', " ")
    }

    pub fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks {old}");
        fs::write(self.path.join(file), text.replacen(old, new, 1)).unwrap();
    }
}

#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in:\n{text}");
    }
}
