//! Slips in a project's files, and the edits that break it while it is served.

use std::fs;

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use scrim_tests::{Client, Failure, Gateway, eventually, free_port, manage, vault};
use serde_json::json;

use crate::http::request;

fn project() -> Project {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE t (id INT, word TEXT); INSERT INTO t VALUES (1, 'raw'), (2, 'raw')");
    project.metadata("masking-pattern/blank", &json!({"valueSource": "SET_NULL"}));
    project
}

fn table(name: &str, xml: &str) -> String {
    hop::with(&hop::table(name, "db", "id:Integer* word"), &(hop::text("tableName", "t") + xml))
}

#[track_caller]
fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = fs::read_to_string(project.home().join(file)).unwrap();
    assert!(text.contains(old), "{file} lacks {old}");
    project.write(file, text.replace(old, new));
}

#[track_caller]
fn assert_reported(project: &Project, piece: &str) {
    let report = project.run(&["check"]).unwrap_err();
    assert!(report.contains(piece), "{piece} is not in:\n{report}");
}

#[test]
fn a_near_miss_or_a_protection_without_effect_fails_its_card_alone() {
    let project = project();
    let in_column = |name, xml: &str| table(name, "").replace("<name>word</name>", &format!("<name>word</name>{xml}"));
    let filtered = |name| hop::query(name, "fine", &[], "fine.word", "id = 0");
    let piped = |name, settings| {
        Pipeline::default().grid("rows", "id word", "1,raw").then("SelectValues", settings).card(&project, name, "id")
    };
    let cards = [
        table("fine", "<colour>red</colour><owner team='x'/>"),
        table("c1", "<hiden>Y</hiden>"),
        table("c2", "<hidden>N</hidden><is_hidden>Y</is_hidden>"),
        table("c3", "<visible>N</visible>"),
        in_column("c4", "<hidden>Y</hidden>"),
        table("c5", "").replace("<column>", "<column hidden='Y'>"),
        in_column("c6", "<patternName>blank</patternName>"),
        table("c7", "<whereClause>id = 0</whereClause>"),
        filtered("c8").replace("whereClause", "where_clause"),
        filtered("c9").replace("whereClause", "wehreClause"),
        hop::masking("c10", "TABLE:fine", "word").replace("parentSourceKind", "parentSourceKnd"),
        hop::masking("c11", "TABLE:fine", "word").replace("<field>", "<field paternName='blank'>"),
        piped("c12", "fields(remvoe(name=word;))"),
    ];
    project.service("s", &cards);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    assert_eq!(client.lines("SELECT count(*) FROM fine"), ["2"]);
    let report = project.run(&["check"]).unwrap_err();
    for number in 1..cards.len() {
        assert_eq!(client.failure(&format!("TABLE c{number}")).code, "55000", "c{number}");
        assert!(report.contains(&format!("card \"c{number}\"")), "c{number}: {report}");
    }
    assert!(report.contains("s.hsm:3: table card \"c1\": <hiden> is not known in <table>\n  remedy: write <hidden>"));
    assert_eq!(client.lines("SELECT count(*) FROM pg_class WHERE relname ~ '^c[1-5]$'"), ["0"]);
}

#[test]
fn a_mask_that_would_be_skipped_fails_the_model() {
    for (old, new) in [
        ("masking-sources>", "masking-sorces>"),
        ("masking-sources>", "masks>"),
        ("masking-source>", "mask>"),
        ("<masking-sources>", "<masking-sources/><masking-sources>"),
        ("</tables>", "</tables><query-sources><query><name>q</name></query></query-sources>"),
        ("</tables>", "<hidden>Y</hidden></tables>"),
    ] {
        let project = project();
        project.service("s", &[table("t", ""), hop::masking("t", "TABLE:t", "word=blank")]);
        edit(&project, "s.hsm", old, new);
        assert_reported(&project, "error: ");
        assert!(project.run(&["query", "--service", "s", "TABLE t"]).unwrap_err().contains("55000"), "{new}");
    }
}

#[test]
fn a_near_miss_of_a_key_fails_what_its_file_describes() {
    let masked = [hop::hidden(&table("t", "")), hop::masking("m", "TABLE:t", "word=blank")];
    for (file, old, new) in [
        ("source-model-service/s", "\"enabled\"", "\"maxRowlimt\": 1, \"enabled\""),
        ("source-model-service/s", "\"enabled\"", "\"hidden\": true, \"enabled\""),
        ("source-model-service/s", "\"enabled\"", "\"Enabled\""),
        ("masking-pattern/blank", "\"valueSource\"", "\"value_source\""),
        ("rdbms/db", "\"databaseName\"", "\"atributes\": {}, \"databaseName\""),
    ] {
        let project = project();
        project.service("s", &masked);
        edit(&project, &format!("metadata/{file}.json"), old, new);
        assert_reported(&project, &format!("the key {}", new.split(':').next().unwrap()));
        assert!(project.run(&["query", "--service", "s", "TABLE m"]).is_err(), "{new}");
    }
}

#[test]
fn settings_under_a_misspelt_name_stop_the_project() {
    for name in ["scrim.tml", "Scrim.toml", "scrim.toml.txt", ".scrim.toml"] {
        let project = project();
        project.service("s", &[table("t", "")]);
        project.write(name, "[[filters]]\nservice = 's'\ncard = 't'");
        assert_reported(&project, &format!("{name}: it is not read"));
    }
}

#[test]
fn a_vaults_table_fails_on_a_near_miss_and_on_hidden() {
    let hub = vault::hub("t", "t", "id");
    for (broken, piece) in [
        (hop::hidden(&hub), "<hidden> hides nothing in <table>"),
        (hub.replace("recordSources>", "recordSorces>"), "write <recordSources>"),
    ] {
        let project = project();
        project.service("s", &[table("t", "")]);
        project.data_vault("raw", "targetDatabase=db", &[broken]);
        project.write("scrim.toml", "[vaults.history]\nmodel = 'raw.hdv'");
        assert_reported(&project, piece);
    }
}

fn warnings(client: &mut Client) -> Vec<String> {
    client.begin("SELECT 1").unwrap();
    let notices = client.until_ready().unwrap().into_iter().filter(|(kind, _)| *kind == b'N');
    notices.map(|(_, body)| Failure::of(&body).whole).collect()
}

#[test]
fn a_metric_and_admins_tell_while_the_last_good_version_is_served() {
    let (project, port) = (project(), free_port());
    project.service("s", &[table("t", "")]);
    let gateway = Gateway::start_with(&project, None, &["--http-listen", &format!("127.0.0.1:{port}")]);
    let (mut admin, mut reader) = (gateway.connect_as_admin("s"), gateway.connect("s"));
    let gauge_is = |value: u8| request(port, "GET /metrics").1.contains(&format!("\nscrim_project_stale {value}\n"));
    assert!(gauge_is(0) && warnings(&mut admin).is_empty());
    for (file, broken) in [("s.hsm", "<source-model><hidden>Y</hiden>"), ("scrim.toml", "[[filter]]")] {
        let good = fs::read(project.home().join(file)).unwrap_or_default();
        project.write(file, broken);
        eventually(|| gauge_is(1));
        assert!(matches!(&warnings(&mut admin)[..], [only] if only.contains("last good") && only.contains(file)));
        assert!(warnings(&mut reader).is_empty());
        project.write(file, good);
        eventually(|| gauge_is(0));
        assert!(warnings(&mut admin).is_empty());
    }
}

#[test]
fn a_users_names_that_the_project_lacks_are_mentioned() {
    let project = project();
    project.service("pagila", &[table("t", "")]);
    project.write(
        "scrim.toml",
        "[roles.regional]\n[[filters]]\nservice = 'pagila'\ncard = 't'\nrows.regional = 'word = :region'",
    );
    let state = project.home().join("state");
    manage(&state, "user add fine --no-password --role regional --attribute region=north --grant pagila").unwrap();
    let mut add = scrim_tests::scrim();
    add.args("user add nora --no-password --role regionl --attribute regoin=north --grant pagilla".split(' '));
    let added = add.env("SCRIM_STATE", &state).env("SCRIM_PROJECT", project.home()).output().unwrap();
    let checked = project.run(&["check", "--state", state.to_str().unwrap()]).unwrap();
    for report in [String::from_utf8(added.stderr).unwrap(), checked] {
        assert_eq!(report.matches("user \"").count(), 3, "{report}");
        for meant in ["pagila", "regional", "region"] {
            assert!(report.contains(&format!("did you mean \"{meant}\"?")), "{report}");
        }
    }
}
