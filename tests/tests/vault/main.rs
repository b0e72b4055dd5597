//! Data Vault and Business Vault models: served live, built, loaded and generated.

mod access;
mod building;
mod clients;
mod copies;
mod faults;
mod generating;
mod identities;
mod loading;
mod lookups;
mod names;
mod tables;
mod zones;

use std::sync::LazyLock;

use scrim_tests::hop::Project;
use scrim_tests::{Client, Gateway, PASSWORD, Postgres, manage};

/// Its databases do not sort text by byte.
static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

/// A project whose connection `db` is a new database.
fn project(database: &str) -> (Project, Client) {
    let project = Project::default();
    let client = add_database(&project, "db", database);
    (project, client)
}

fn add_database(project: &Project, connection: &str, database: &str) -> Client {
    let create = format!("CREATE DATABASE {database} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
    POSTGRES.connect("postgres").lines(&create);
    project.server(connection, "POSTGRESQL", POSTGRES.port, database, "");
    POSTGRES.connect(database)
}

/// The user `operator` is an admin, and is granted the `services`.
fn serve(project: &Project, services: &str) -> Gateway {
    let (state, grants) = (project.home().join("state"), services.replace(' ', " --grant "));
    manage(&state, &format!("user add operator --password-stdin --admin --grant {grants}")).unwrap();
    Gateway::serve(project.home(), state, &[])
}

fn user(gateway: &Gateway, name: &str, flags: &str, database: &str) -> Client {
    gateway.manage(&format!("user add {name} --password-stdin {flags}"));
    Client::try_connect(gateway.port, database, name, PASSWORD).unwrap()
}

#[track_caller]
fn sorted(client: &mut Client, sql: &str) -> Vec<String> {
    let mut lines = client.lines(sql);
    lines.sort();
    lines
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
