//! Services, and files that are broken, missing or saved another way.

use scrim_catalog::Project;
use scrim_catalog::xml::Element;
use serde_json::json;

use crate::fixture::{Fixture, assert_mentions, table};

#[test]
fn services_are_enabled_limited_and_broken_one_by_one() {
    let fixture = Fixture::new();
    let service = |name: &str, settings| fixture.metadata(&format!("source-model-service/{name}"), settings);
    service("off", json!({"modelFilename": "x"}));
    service("quoted", json!({"enabled": "Y"}));
    service("lost", json!({"enabled": true, "modelFilename": "${PROJECT_HOME}\\lost.hsm", "defaultRowLimit": 0}));
    fixture.model(&[table("t", "")]);
    let project = fixture.open();
    let [lost, quoted, shop] = project.services() else { panic!("{:?}", project.services()) };
    assert_mentions(lost.model.as_ref().unwrap_err(), "/lost.hsm: cannot read");
    assert_mentions(quoted.model.as_ref().unwrap_err(), "quoted.json:2: enabled");
    assert_eq!((lost.default_row_limit, shop.default_row_limit), (Some(100_000), Some(10_000)));
    assert_eq!(project.service_in_any_case("SHOP").unwrap().name, "shop");
    assert_eq!(project.check().len(), 2);
}

#[test]
fn a_bad_folder_or_environment_fails_the_project() {
    let mut fixture = Fixture::new();
    fixture.options.environments = vec![fixture.write("env.json", "{\n\"variables\": [,]}")];
    assert_mentions(Project::open(&fixture.options).unwrap_err(), "env.json:2: malformed JSON");
    fixture.options.home.push("absent");
    assert_mentions(Project::open(&fixture.options).unwrap_err(), "absent: cannot open the project folder");
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let xml =
        |encoding: &str| format!("<?xml version='1.0' encoding='{encoding}'?>\r\n<a>\r\n<B>é\r\n&lt;</B><b/></a>");
    for bytes in [
        format!("\u{feff}{}", xml("UTF-8")).into_bytes(),
        xml("ISO-8859-1").chars().map(|character| character as u8).collect(),
        format!("\u{feff}{}", xml("UTF-16")).encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let root = Element::parse(&bytes).unwrap();
        assert_eq!((root.text_of("b"), root.line_of("b")), ("é\n<", 3));
    }
    let fixture = Fixture::new();
    fixture.write("metadata/rdbms/db.json", "\u{feff}{\r\n\"rdbms\": {\"SQLITE\": {\"databaseName\": \"a\"}}}");
    assert!(fixture.open().connection("db").unwrap().is_ok());
}

#[test]
fn malformed_xml_is_placed() {
    let fixture = Fixture::new();
    for (xml, expected) in [
        ("<source-model>\n\n<tables></queries>".to_owned(), "shop.hsm:3: malformed XML"),
        ("<source-model>\n<tables>".to_owned(), "shop.hsm:2: malformed XML: <tables> is never closed"),
        (
            "<!DOCTYPE a [<!ENTITY x SYSTEM 'project-config.json'>]>\n<a>&x;</a>".to_owned(),
            ":2: malformed XML: an entity",
        ),
        (format!("<?xml version='>{}' encoding='latin1'?><a/>", " ".repeat(9999)), "declaration"),
        ("<a>".repeat(100_000), "nested more than"),
        ("<pipeline/>".to_owned(), "expected <source-model>"),
        (String::new(), "no element"),
    ] {
        fixture.write("shop.hsm", xml);
        assert_mentions(fixture.open().services()[0].model.as_ref().unwrap_err(), expected);
    }
}
