//! What `scrim check` says of a broken vault, whose other tables are still served.

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{business_table, derived, hub, link, mappings, satellite, scd2, settings, table};

use crate::{assert_has, clients};

/// The checks that follow assignments must change none of its text.
const SOUND_JINJA: &str = "SELECT ' {%- set a, b = '%}', ['b'] | map('upper') -%} {# {% set it's = #}\
    {{ a }}{{ b | join }}\
    {% raw %}{% set c = 1 %}{% endraw %}{{ '{% set d = 2 %}' }}{% set n = namespace(all=[]) %}{% set u = missing %}\
    {% for i in range(3) %}{% set round = loop %}{% set n.all = n.all + [i] %}{% endfor %}{{ n.all | join(' ') }}'";

fn on_sqlite() -> Project {
    let project = Project::default();
    project.sqlite("db", &clients::schema("timestamp"));
    clients::model(&project, "v", "db");
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    project
}

#[test]
fn each_broken_business_table_is_named_with_its_line() {
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{{ a }}{% endfor %}{% endfor %}";
    let cases = [
        (scd2("a", "sat_gone", ""), "table \"sat_gone\" is not found"),
        (derived("BRIDGE", "b", "lnk_gone", ""), "table \"lnk_gone\" is not found"),
        (scd2("c", "sat_crm", &mappings(&["sat_crm nome name"])), "column \"nome\" is not in \"sat_crm\""),
        (scd2("d", "sat_crm sat_web", ""), "no field_mappings"),
        (scd2("e", "sat_crm sat_web", &mappings(&["sat_crm name n", "sat_web name n"])), "\"n\" is filled twice"),
        (business_table("f", "TABLE {{ ref('g') }}"), "cycle: f -> g -> f"),
        (business_table("g", "TABLE {{ ref('v', 'f') }}"), "cycle: f -> g -> f"),
        (business_table("h", "TABLE h"), "defined in terms of itself"),
        (business_table("i", "SELECT nome FROM {{ ref('sat_crm') }}"), "column \"nome\" does not exist"),
        (business_table("j", "TABLE {{ source('s', 't') }}"), "source \"s\" has no table \"t\""),
        (business_table("k", "TABLE {{ ref('gone', 't') }}"), "model \"gone\" is not found"),
        (business_table("l", endless), "too much work"),
        (business_table("m", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), "recursion limit"),
        (business_table("n", "{% include 'project-config.json' %}"), "template not found"),
        (business_table("o", "SELECT {{ 'x' * 99999999 }}"), "too much"),
        (business_table("p", &format!("SELECT {{{{ 1{} + gone }}}}", "+1".repeat(130_000))), "Jinja"),
        (business_table("q", &" 1".repeat(140_000)), "larger than 256 KiB"),
        (derived("PIT", "r", "hub_item sat_crm", ""), "\"sat_crm\" is not a satellite of \"hub_item\""),
        (derived("PIT", "s", "hub_client sat_crm", &settings("cadence=HOURLY")), "cadence: \"HOURLY\" is not one of"),
        (
            derived("PIT", "t", "hub_client sat_crm", &settings("rangeEnd=FIXED_DATE rangeEndFixed=1/2/24")),
            "is not a date",
        ),
        (table("FACT", "u", ""), "\"FACT\" is not supported"),
        (hop::with(&scd2("w", "sat_crm", ""), &settings("tableName=SAT_CRM")), "v.hdv:7 has the same table name"),
    ];
    let project = on_sqlite();
    let tables: Vec<_> = cases.iter().map(|(xml, _)| xml.clone()).chain([scd2("sound", "sat_crm", "")]).collect();
    project.business_vault("v", "", &tables);
    let report = project.run(&["check"]).unwrap_err();
    for ((_, message), line) in cases.iter().zip(2..) {
        let place = format!("v.hbv:{line}: ");
        let is_own = |it: &&str| {
            it.split_once(": ").is_some_and(|(_, rest)| rest.split_inclusive(": ").next().unwrap().ends_with(&place))
        };
        assert_has(&report.lines().filter(is_own).collect::<String>(), message);
    }
    assert_eq!(
        project.run(&["query", "--service", "v", "--format", "csv", "SELECT count(*) FROM sound"]).unwrap(),
        "count\n0\n"
    );
    assert_has(&project.run(&["vault", "build", "--model", "v.hbv"]).unwrap_err(), "sat_gone");
}

#[test]
fn faults_of_the_raw_vault_and_of_the_settings_are_named() {
    let project = on_sqlite();
    let tables = [
        hub("client", "", "code"),
        link("lnk_sale", "", "hub_client hub_gone"),
        satellite("sat_web", "link=lnk_gone", "name"),
        satellite("sat_crm", "hub=hub_client recordSource=gone", "name nome"),
        table("LINKED_TABLE", "loop", &settings("referencedTableName=loop")),
    ];
    project.data_vault("v", "targetDatabase=db", &tables);
    project.business_vault("v", "", &[]);
    let report = project.run(&["check"]).unwrap_err();
    for message in [
        "v.hdv:3: table \"lnk_sale\": table \"hub_gone\" is not found",
        "v.hdv:4: table \"sat_web\": link: table \"lnk_gone\" is not found",
        "column \"nome\" was not found in the source's table",
        "feed \"gone\": it is neither a record",
        "cycle: loop -> loop",
    ] {
        assert_has(&report, message);
    }
    project.write("scrim.toml", "");
    assert_has(&project.run(&["check", "--model", "v.hdv"]).unwrap_err(), "table \"hub_gone\" is not found");
    for (text, message) in [
        ("vaults.v.model = 'gone.hbv'", "gone.hbv: cannot read the file"),
        ("[vaults.v]\nmodel = 'v.hbv'\nhidden = ['sat_crn']", "scrim.toml:3: vault \"v\" has no table \"sat_crn\""),
        ("[vaults.v]\nmodel = 'v.hbv'\nhide = []", "scrim.toml:3: unknown field `hide`"),
    ] {
        project.write("scrim.toml", text);
        assert_has(&project.run(&["check"]).unwrap_err(), message);
    }
    std::fs::remove_file(project.home().join("v.hdv")).unwrap();
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    assert_has(
        &project.run(&["check"]).unwrap_err(),
        "v.hbv:1: dataVaultModelPath: the file \"${PROJECT_HOME}/v.hdv\" is not found",
    );
}

#[test]
fn a_model_that_is_not_published_is_checked_too_and_jinja_cannot_make_a_value_without_end() {
    let project = on_sqlite();
    project.write("scrim.toml", "");
    project.data_vault("models/v", "targetDatabase=db", &[satellite("lost", "hub=hub_gone", "name")]);
    let tables = [
        business_table("ring", "{% set n = namespace() %}{% set n.own = n %}{{ n ~ '' }}"),
        business_table("sound", SOUND_JINJA),
        business_table("tree", &format!("{{% set a = [] %}}{}{{{{ a == a[0] }}}}", "{% set a = [a, a] %}".repeat(60))),
    ];
    project.business_vault("models/v", "", &tables);
    let report = project.run(&["check"]).unwrap();
    assert_has(&report, "v.hdv:2: table \"lost\": hub: table \"hub_gone\" is not found");
    assert_eq!(report.matches("it does too much work").count(), 2, "{report}");

    project.write("scrim.toml", "vaults.v.model = 'models/v.hbv'");
    let rows = project.run(&["query", "--service", "v", "--format", "csv", "TABLE sound"]).unwrap();
    assert_eq!(rows.lines().nth(1), Some("%}B{% set c = 1 %}{% set d = 2 %}0 1 2"));
}
