//! Variables, their order, and passwords.

use scrim_catalog::{Project, Variables};
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_mentions};

fn defining(names: &str, value: &str) -> Value {
    json!({"variables": names.chars().map(|name| json!({"name": name, "value": value})).collect::<Vec<_>>()})
}

fn variables(pairs: &[(&str, &str)]) -> Variables {
    let mut variables = Variables::default();
    pairs.iter().for_each(|&(name, value)| variables.set(name, value));
    variables
}

#[test]
fn each_layer_replaces_those_beneath() {
    let mut fixture = Fixture::new().with("A", "process").with("B", "process");
    let mut hop = defining("BC", "hop");
    let parent = json!({"projectName": "base", "projectHome": "${HOP_CONFIG_FOLDER}/base"});
    hop["projectsConfig"] = json!({"projectConfigurations": [parent]});
    fixture.options.hop_config = Some(fixture.write("hop/hop-config.json", hop.to_string()));
    fixture.write("hop/base/project-config.json", json!({"config": defining("CD", "parent")}).to_string());
    fixture.write("hop/base/metadata/rdbms/db.json", "broken, and replaced by the child's");
    fixture.write("hop/base/metadata/rdbms/inherited.json", r#"{"rdbms": {"SQLITE": {"databaseName": "a.db"}}}"#);
    fixture.options.environments = vec![
        fixture.write("one.json", defining("DE", "first").to_string()),
        fixture.write("two.json", json!({"config": defining("EF", "second")}).to_string()),
    ];
    let config = json!({"parentProjectName": "base", "config": defining("F", "project")});
    fixture.write("project-config.json", config.to_string());

    let project = fixture.open();
    let resolved = project.variables().resolve("${A} ${B} ${C} ${D} ${E} ${F} ${PARENT_PROJECT_NAME}").unwrap();
    assert_eq!(resolved, "process hop parent first second project base");
    assert!(project.connection("db").unwrap().is_ok() && project.connection("inherited").unwrap().is_ok());
    assert!(fixture.options.environments.iter().all(|file| project.paths_read().contains(file)));

    fixture.write("hop/base/project-config.json", r#"{"parentProjectName": "base"}"#);
    assert_mentions(Project::open(&fixture.options).unwrap_err(), "its own ancestor");
}

#[test]
fn the_passes_run_in_order() {
    let variables = variables(&[("A", "${B}"), ("B", "$[41,42]")]);
    for (text, resolved) in [
        ("%%A%%-${A}", "AB-AB"),
        ("$[24]{A}", "${A}"),
        ("${A", "${A"),
        ("a LIKE '%%' OR b LIKE '%%'", "a LIKE '%%' OR b LIKE '%%'"),
    ] {
        assert_eq!(variables.resolve(text).unwrap(), resolved);
    }
    assert_mentions(variables.resolve("x/${NOPE}").unwrap_err(), "\"NOPE\" is not set");
}

#[test]
fn runaway_variables_are_stopped() {
    let mut variables = variables(&[("LOOP", "${LOOP}"), ("V0", "")]);
    for level in 1..20 {
        variables.set(format!("V{level}"), format!("${{V{}}}", level - 1).repeat(10));
    }
    assert_mentions(variables.resolve("${LOOP}").unwrap_err(), "refers to itself");
    assert_mentions(variables.resolve("${V19}").unwrap_err(), "expand to more than");
}

#[test]
fn no_part_of_a_password_is_quoted_as_a_name() {
    let variables = variables(&[("ONE", "a${quince}b"), ("TWO", "a#{quince:x}b")]);
    for written in ["${ONE}", "${TWO}", "a%%quince%%b", "Encrypted quince", "AES2 quince"] {
        let fault = variables.resolve_password(written).unwrap_err();
        assert!(!format!("{fault:?}").contains("quince"), "{fault}");
    }
    assert_mentions(variables.resolve_password("${DB_PASSWORD}").unwrap_err(), "DB_PASSWORD");
}

#[test]
fn every_password_encoding_is_read() {
    let fixture = Fixture::new()
        .with("HOP_AES_ENCODER_KEY_FILE", "${PROJECT_HOME}/key")
        .with("HELD", "Encrypted -2be98afc86aa7f2d89de55e83242d0478");
    fixture.write("key", "orchard\r\n");
    let resolver = json!({"variable-resolver": {"HopPassword": {"resolveAsVariable": true}}});
    fixture.metadata("variable-resolver/plain", resolver);
    let encrypted = [
        "AES UW3vT4CUdFRnAnhKFfoa4g==",
        "AES2 dHdlbHZlIGJ5dGVzd1CXRDdgA/Qj0dF0nH/AC6Yj3pOdXKWe9Q==",
        "AES2 Ea3RKlWfNFCn7HoSHN3yOayOY4X/VmqVOw==",
    ];
    let project = fixture.open();
    for written in encrypted.into_iter().chain(["école 42", "${HELD}", "#{plain:HELD}"]) {
        assert_eq!(project.variables().resolve_password(written).unwrap().expose(), "école 42", "{written}");
    }
    assert!(project.variables().resolve_password("Encrypted ").unwrap().is_empty());

    let project = fixture.with("HOP_AES_ENCODER_KEY", "another").open();
    for written in encrypted {
        assert_mentions(project.variables().resolve_password(written).unwrap_err(), "does not decrypt");
    }
}

#[test]
fn a_network_resolver_is_refused_by_name() {
    let fixture = Fixture::new();
    fixture.metadata("variable-resolver/safe", json!({"variable-resolver": {"Vault-Variable-Resolver": {}}}));
    assert_mentions(fixture.open().variables().resolve_password("#{safe:db:password}").unwrap_err(), "\"safe\"");
}
