//! Policies on what a vault's stored tables are copies of.

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{business_table, hub, link, list, satellite, scd2, settings, table};

use crate::{assert_has, project, serve, user};

const TABLES: [&str; 7] = ["hub_person", "hub_twin", "sat_mail", "sat_town", "history", "map", "stored"];

/// `rules` are each a service, a card, and a column to mask or else `rows`.
fn write_policies(project: &Project, rules: &[&str]) {
    let rule = |rule: &&str| {
        let [service, card, column] = rule.split(' ').collect::<Vec<_>>()[..] else { panic!("{rule}") };
        let (list, effect) = match column {
            "rows" => ("filters", "everyone = 'false'".to_owned()),
            _ => ("masks", format!("columns = ['{column}']\nkind = 'null'")),
        };
        format!("[[{list}]]\nservice = '{service}'\ncard = '{card}'\nexcept = ['chief']\n{effect}\n")
    };
    let rules: String = rules.iter().map(rule).collect();
    project.write("scrim.toml", format!("vaults.v.model = 'v.hbv'\nroles.chief = {{}}\n{rules}"));
}

/// `role` are flags of `scrim query`.
fn refused_among(project: &Project, tables: &[&str], role: &[&str]) -> String {
    let is_refused = |name: &&str| {
        let outcome = project.run(&[&["query", "--service", "v", &format!("TABLE {name}")], role].concat());
        outcome.inspect_err(|error| assert_has(error, "55000")).is_err()
    };
    tables.iter().copied().filter(is_refused).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_copy_of_what_a_policy_restricts_is_refused_until_it_has_a_policy_of_its_own() {
    let (project, mut database) = project("copies");
    database.lines("CREATE TABLE person AS SELECT 'A' AS code, 'B' AS twin, 'secret' AS mail, 'Oslo' AS town");
    project.service("source", &[hop::table("person", "db", "code twin mail town")]);
    let raw = [
        hub("person", "person", "code"),
        hub("twin", "person", "twin"),
        link("same", "person", "hub_person hub_twin"),
        satellite("sat_same", "link=same recordSource=person", "town"),
        satellite("sat_mail", "hub=hub_person recordSource=person", "mail"),
        satellite("sat_town", "hub=hub_person recordSource=person", "town"),
    ];
    project.data_vault("v", "targetDatabase=db", &raw);
    let map = "parentHubName=hub_person sameAsLinkName=same masterHashField=person_hk duplicateHashField=twin_hk \
        preferredBusinessKeyField=town effectivitySatelliteName=sat_same";
    let stored = business_table("stored", "SELECT mail FROM {{ source('built', 'history') }}");
    let tables = [
        scd2("history", "sat_mail", ""),
        table("IDENTITY_MAP", "map", &settings(map)),
        hop::with(&stored, &list("sql_sources/sql_source", &["sourceName=built tableName=history"])),
    ];
    project.business_vault("v", "", &tables);
    for command in [["load", "v.hdv"], ["build", "v.hbv"], ["build", "v.hbv"]] {
        project.run(&["vault", command[0], "--model", command[1]]).unwrap();
    }
    let refused = |rules: &[&str], role: &[&str]| {
        write_policies(&project, rules);
        refused_among(&project, &TABLES, role)
    };
    assert_eq!(refused(&["source person rows"], &["--role", "chief"]), "");
    assert_eq!(refused(&["source person rows", "v hub_twin rows"], &[]), TABLES.join(" ").replace("hub_twin ", ""));
    assert_eq!(refused(&["source person twin", "v hub_twin twin"], &[]), "hub_twin map");
    assert_eq!(refused(&["v sat_same town"], &[]), "map");
    assert_eq!(refused(&["v sat_same town", "v map preferred_bk"], &[]), "");
    assert_eq!(refused(&["source person mail", "v sat_mail mail"], &[]), "stored");
    assert_eq!(refused(&["source person mail"], &[]), "sat_mail history stored");

    assert_has(&project.run(&["check"]).unwrap(), "give that card a mask on \"mail\" of its own");
    let report = project.run(&["exposure"]).unwrap_or_else(|report| report);
    let (anyone, chief) = report.split_once("role chief").unwrap();
    assert_has(anyone, "db:person.town -> v.sat_town.town");
    assert_has(anyone, "db:person.code -> v.sat_town.person_hk: raw; hashed");
    assert_has(chief, "db:person.mail -> v.history.mail");
    assert!(!anyone.contains("db:person.mail -> v."), "{anyone}");
    let gateway = serve(&project, "v");
    let told = user(&gateway, "ana", "--grant v", "v").failure("TABLE history").whole;
    assert!(!told.contains("person") && !told.contains("scrim.toml"), "{told}");
}

#[test]
fn a_copy_of_a_hidden_or_masked_card_is_refused_until_it_has_a_policy_of_its_own() {
    let (project, mut database) = project("withheld_copies");
    database.lines(
        "CREATE TABLE person AS SELECT 'A' AS code, 'secret' AS mail, 'Oslo' AS town, 'left out' AS note;
        CREATE VIEW mails AS SELECT code, mail FROM person",
    );
    project.metadata("masking-pattern/token", &serde_json::json!({"storage": "MEMORY"}));
    let (person, mails) = (hop::table("person", "db", "code mail town note"), hop::table("mails", "db", "code mail"));
    let masked = hop::masking("masked", "TABLE:person", "code mail=token town");
    project.service("source", &[person.clone(), mails.clone(), masked.clone()]);
    let of = |name, feed, field| satellite(name, &format!("hub=hub_person recordSource={feed}"), field);
    let raw = [
        hub("person", "person", "code"),
        of("sat_mail", "person", "mail"),
        of("sat_town", "person", "town"),
        of("sat_note", "person", "note"),
        of("sat_token", "masked", "mail"),
        of("sat_view", "mails", "mail"),
    ];
    project.data_vault("v", "targetDatabase=db", &raw);
    project.business_vault("v", "", &[scd2("history", "sat_mail", "")]);
    scrim_tests::manage(project.home().join("state"), "user add ana --no-password").unwrap();
    project.run(&["vault", "load", "--model", "v.hdv", "--state", "state"]).unwrap();
    let refused = |cards: &[&String], rules: &[&str]| {
        project.service("source", &cards.iter().map(|&card| card.clone()).chain([mails.clone()]).collect::<Vec<_>>());
        write_policies(&project, rules);
        let tables = ["hub_person", "sat_mail", "sat_town", "sat_note", "sat_token", "sat_view", "history"];
        refused_among(&project, &tables, &[])
    };
    let hidden = hop::hidden(&person);
    assert_eq!(refused(&[&hidden, &masked], &[]), "sat_mail sat_note history");
    assert_has(
        &project.run(&["check"]).unwrap_or_else(|report| report),
        "give that card a mask on \"mail\" of its own",
    );
    assert_eq!(refused(&[&hidden, &masked], &["v sat_mail mail", "v sat_note note"]), "");
    let guarded = ["v sat_mail mail", "v sat_note note", "v hub_person rows", "source masked town"];
    assert_eq!(refused(&[&hidden, &masked], &guarded), "sat_town sat_view");
    assert_eq!(refused(&[&hidden], &["v sat_town rows"]), "hub_person sat_mail sat_note history");
    assert_eq!(refused(&[&person], &["source person mail", "v sat_mail mail"]), "sat_view");
}
