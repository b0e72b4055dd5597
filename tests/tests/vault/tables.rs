//! Each kind of Business Vault table beside plain SQL, which looks every value up where Scrim uses windows.

use scrim_tests::hop::{self, text};
use scrim_tests::vault::{business_table, columns, derived, list, mappings, scd2, settings, table};
use scrim_tests::{MariaDb, insert_statement};

use crate::{clients, project, serve, sorted};

const START: &str = "timestamp '1900-01-01'";
const END: &str = "timestamp '9999-12-31 23:59:59'";

/// `states` has a row for each key `k`, driving key `d` and instant `t`. `sources` has `k`, `d`, `t` and `src`.
fn versions(outputs: &str, attributes: &str, states: &str, sources: &str) -> String {
    let same_key = |alias: &str| format!("{alias}.k = s.k AND {alias}.d IS NOT DISTINCT FROM s.d");
    format!(
        "WITH state AS (SELECT *, ROW({attributes})::text AS whole FROM ({states}) q),
         run AS (SELECT k, d, {attributes}, min(t) AS first, max(t) AS last, after FROM (
             SELECT *, (SELECT max(t) FROM state p WHERE {} AND p.t < s.t AND p.whole <> s.whole) AS after FROM state s
         ) q GROUP BY k, d, {attributes}, after)
         SELECT {outputs}, CASE WHEN after IS NULL THEN {START} ELSE first END,
             coalesce((SELECT min(t) FROM state n WHERE {} AND n.t > last), {END})
         FROM (SELECT *, (SELECT string_agg(DISTINCT src::text COLLATE \"C\", ', ' ORDER BY src::text COLLATE \"C\")
             FROM ({sources}) r
             WHERE {} AND r.t BETWEEN first AND last) AS sources FROM run s) s",
        same_key("p"),
        same_key("n"),
        same_key("r"),
    )
}

/// The value in the newest row of a satellite at the instant `e.t`, among those that meet a condition.
fn latest(value: &str, satellite: &str, condition: &str) -> String {
    format!(
        "(SELECT {value} FROM {satellite} WHERE client_hk = e.k AND load_date <= e.t AND {condition}
         ORDER BY load_date DESC LIMIT 1)"
    )
}

fn events(satellite: &str, source: &str, condition: &str) -> String {
    format!("SELECT client_hk AS k, 0 AS d, load_date AS t, {source} AS src FROM {satellite} WHERE {condition}")
}

fn both(crm_when: &str, web_when: &str) -> String {
    let events = events("sat_crm", "'sat_crm'", crm_when) + " UNION ALL " + &events("sat_web", "'It''s'", web_when);
    let values = [
        latest("name", "sat_crm", crm_when),
        latest("visits", "sat_web", web_when),
        latest("tier", "sat_crm", crm_when),
    ];
    let states = format!(
        "SELECT DISTINCT k, d, t, {} AS a, {} AS b, {} AS c FROM ({events}) e",
        values[0], values[1], values[2]
    );
    versions("k, a, b, c, sources, last", "a, b, c", &states, &events)
}

/// The web's flagged name beats the CRM's, unless it is withdrawn or a seed. The CRM's tier beats the web's visits,
/// unless it is NULL.
fn ranked() -> String {
    let events = events("sat_crm", "''", "true") + " UNION ALL " + &events("sat_web", "''", "true");
    let withdrawn = format!("coalesce({}, '-infinity')", latest("load_date", "sat_web", "op = 'DELETE'"));
    let (kept, is_sent) = (format!("load_date > {withdrawn}"), "sent IN ('Y', 'true')");
    let facts = format!(
        "SELECT DISTINCT k, d, t, {} AS has_name, {} AS web_name, {} AS visits, coalesce({}, false) AS is_seed, \
         {} AS has_crm, {} AS crm_name, {} AS tier FROM ({events}) e",
        latest("true", "sat_web", &format!("{kept} AND {is_sent}")),
        latest("name", "sat_web", &format!("{kept} AND {is_sent}")),
        latest("visits", "sat_web", &kept),
        latest("op = 'seed'", "sat_web", "true"),
        latest("true", "sat_crm", "true"),
        latest("name", "sat_crm", "true"),
        latest("tier", "sat_crm", "true"),
    );
    let states = format!(
        "SELECT k, d, t, coalesce(tier, visits) AS b, CASE WHEN has_name AND NOT (is_seed AND web_name IS NOT NULL \
         AND crm_name IS NOT NULL) THEN web_name ELSE crm_name END AS a FROM ({facts}) f"
    );
    versions("k, a, b, first", "a, b", &states, &events)
}

fn pit(instants: &str, satellites: &[&str]) -> String {
    let pointers: String =
        satellites.iter().map(|satellite| format!(", {}", latest("load_date", satellite, "true"))).collect();
    format!("SELECT k, t{pointers} FROM (SELECT DISTINCT client_hk AS k, t FROM hub_client, {instants} i (t)) e")
}

/// Each is a table, the columns that are compared, and SQL that gives them.
fn cases() -> Vec<(String, &'static str, String)> {
    let crm = "SELECT client_hk AS k, 0 AS d, load_date AS t, record_source AS src, * FROM sat_crm";
    let dated =
        "SELECT client_hk AS k, 0 AS d, coalesce(effective, load_date) AS t, record_source AS src, * FROM sat_crm";
    let phones = "SELECT client_hk AS k, kind AS d, load_date AS t, record_source AS src, * FROM sat_phone";
    let code = "(SELECT code FROM hub_client WHERE client_hk = k ORDER BY load_date LIMIT 1)";
    let two = mappings(&["sat_crm name name", "sat_web visits visits", "sat_crm tier tier"]);
    let configs = |rows: &[&str]| list("satellite_configs/satellite_config", rows);
    let calculation = |name, expression| hop::tag("calculation", &(settings(name) + &text("expression", expression)));
    let calculations = calculation("targetFieldName=twice hopTypeName=Number", "NVL(tier, 4) * 2 -- a comment")
        + &calculation("targetFieldName=timestamp", "upper(code) || twice");
    let range = "rangeStart=FIXED_DATE rangeStartFixed=2024-01-10 rangeEnd=FIXED_DATE rangeEndFixed=2024-03-01";
    let query = "SELECT client_hk AS id, visits, load_date AS seen FROM sat_web WHERE visits > 5;";
    let seen = "SELECT client_hk AS k, 0 AS d, load_date AS t, 'busy' AS src, * FROM sat_web WHERE visits > 5";
    let template = "{% set names = ['name', 'tier'] %}SELECT {% for name in names %}max({{ name }}) AS {{ name }}, \
        {% endfor %}\
        {{ plus('count(*)', var('more')) }} AS Versions, item FROM {{ ref('plain') }} \
            JOIN {{ source('till', 'lnk_sale') }} \
        USING (CLIENT_HK), LATERAL (SELECT item_hk AS item) i WHERE name <> 'Ash' AND valid_to > '9000-01-01'
            GROUP BY item; -- done";
    vec![
        (
            scd2("plain", "sat_crm", &settings("includeHubBusinessKeys=Y")),
            "*",
            versions(&format!("k, {code}, name, tier, effective, sources, last"), "name, tier, effective", crm, crm),
        ),
        (
            scd2("dated", "sat_crm", &settings("functionalTimestampField=Effective")),
            "*",
            versions(
                "k, name, tier, sources, last",
                "name, tier",
                &format!("SELECT DISTINCT ON (k, t) * FROM ({dated}) q ORDER BY k, t, load_date DESC"),
                dated,
            ),
        ),
        (scd2("phones", "sat_phone", ""), "*", versions("k, d, phone, sources, last", "phone", phones, phones)),
        (
            scd2(
                "calculated",
                "sat_crm",
                &[
                    settings("includeHubBusinessKeys=Y hubBusinessKeysCalculationOnly=Y"),
                    mappings(&["sat_crm tier tier calculationOnly=Y"]),
                    hop::tag("calculations", &calculations),
                ]
                .concat(),
            ),
            "client_hk, twice, \"timestamp\", valid_from, valid_to",
            versions(&format!("k, coalesce(tier, 4) * 2, upper({code}) || coalesce(tier, 4) * 2"), "tier", crm, crm),
        ),
        (
            scd2(
                "merged",
                "sat_crm sat_web",
                &(two.clone() + &configs(&["satelliteName=sat_web sourceIndicatorValue=It's"])),
            ),
            "*",
            both("true", "true"),
        ),
        (
            scd2(
                "listened",
                "sat_crm sat_web",
                &[
                    two,
                    settings("sourceCalendarName=calendar"),
                    configs(&[
                        "satelliteName=sat_crm sourceId=crm",
                        "satelliteName=sat_web sourceId=WEB sourceIndicatorValue=It's",
                    ]),
                ]
                .concat(),
            ),
            "*",
            both("(load_date < '2024-01-28' OR load_date >= '2024-02-10')", "load_date >= '2024-01-28'"),
        ),
        (
            scd2(
                "ranked",
                "sat_crm sat_web",
                &(mappings(&[
                    "sat_crm name name rank=2",
                    "sat_web name name rank=1 presentFlagField=sent",
                    "sat_crm tier score rank=1 nullPolicy=inherit",
                    "sat_web visits score rank=2",
                ]) + &configs(&["satelliteName=sat_web opField=op"])),
            ),
            "client_hk, name, score, load_date, valid_from, valid_to",
            ranked(),
        ),
        (
            derived("PIT", "daily", "hub_client sat_crm", &settings("rangeEnd=FIXED_DATE rangeEndFixed=2024-01-20")),
            "*",
            pit("generate_series(timestamp '2024-01-03 23:59:59', '2024-01-21', '1 day')", &["sat_crm"]),
        ),
        (
            derived("PIT", "weekly", "hub_client sat_crm sat_phone", &settings(&format!("{range} cadence=WEEKLY"))),
            "client_hk, snapshot_date, sat_crm_ldts, sat_phone_ldts",
            pit("generate_series(timestamp '2024-01-14 23:59:59', '2024-03-01', '7 days')", &["sat_crm", "sat_phone"]),
        ),
        (
            derived(
                "PIT",
                "monthly",
                "hub_client sat_web",
                &settings("cadence=MONTHLY snapshotAnchor=START_OF_PERIOD rangeStart=EARLIEST_HUB_LOAD"),
            ),
            "*",
            pit("generate_series(timestamp '2024-01-01', current_date - 1, '1 month')", &["sat_web"]),
        ),
        (
            derived("BRIDGE", "reach", "lnk_sale lnk_stock hub_shop", ""),
            "*",
            "SELECT client_hk, item_hk, shop_hk FROM lnk_sale JOIN lnk_stock USING (item_hk)".into(),
        ),
        (
            derived(
                "BRIDGE",
                "weighed",
                "hub_item hub_client",
                &(settings("weightField=weight")
                    + &text(
                        "sqlQuery",
                        "SELECT client_hk, item_hk, count(*) / 4.0 AS weight FROM {{ ref('lnk_sale') }} GROUP BY 1, 2",
                    )),
            ),
            "*",
            "SELECT item_hk, client_hk, count(*) / 4::float8 FROM lnk_sale GROUP BY 1, 2".into(),
        ),
        (
            table(
                "SOURCE_QUERY",
                "busy",
                &[
                    settings("sourceKind=SQL hashKeyField=id hubHashKeyField=client_hk functionalTimestampField=seen"),
                    text("sqlQuery", query),
                    hop::tag("columns", &columns("column", "id visits:Integer seen:Timestamp")),
                ]
                .concat(),
            ),
            "*",
            "SELECT client_hk, visits, load_date FROM sat_web WHERE visits > 5".into(),
        ),
        (
            scd2("when_busy", "", &list("source_query_refs/source_query_ref", &["sourceQueryName=busy"])),
            "*",
            versions("k, visits, sources, last", "visits", seen, seen),
        ),
        (
            table("SOURCE_QUERY", "web", &settings("tableName=sat_web hashKeyField=client_hk loadDateField=load_date")),
            "*",
            "TABLE sat_web".into(),
        ),
        (
            business_table(
                "busy_total",
                "SELECT sum(b.visits), count(*) FROM {{ ref('busy') }} b JOIN {{ ref('web') }} USING (client_hk)",
            ),
            "*",
            "SELECT sum(b.visits), count(*) FROM sat_web b JOIN sat_web w USING (client_hk) WHERE b.visits > 5".into(),
        ),
        (
            hop::with(
                &business_table("summary", template),
                &list("sql_sources/sql_source", &["sourceName=till tableName=lnk_sale"]),
            ),
            "name, tier, versions, item",
            "SELECT max(name), max(tier), count(*) + 10, item_hk FROM lnk_sale \
             JOIN (SELECT DISTINCT ON (client_hk) * FROM sat_crm \
             ORDER BY client_hk, load_date DESC) s USING (client_hk) WHERE name <> 'Ash' GROUP BY item_hk"
                .into(),
        ),
    ]
}

#[test]
fn each_kind_gives_the_rows_of_plain_sql_live_in_every_database_and_built() {
    let ((project, mut database), mariadb) = (project("kinds"), MariaDb::start());
    clients::fill(&mut database);
    let filled = clients::TABLES.into_iter().filter(|(name, _)| !["hub_item", "hub_shop"].contains(name));
    let rows: String = filled.map(|(name, _)| insert_statement(&mut database, name) + ";").collect();
    project.sqlite("lite", &(clients::schema("timestamp") + &rows));
    mariadb.run(&(clients::schema("datetime") + &rows));
    project.server("my", "MARIADB", mariadb.port, "source", "");
    let plus =
        serde_json::json!({"name": "plus", "jinjaSource": "{% macro plus(a, b) %}{{ a }} + {{ b }}{% endmacro %}"});
    let library = serde_json::json!({"enabled": true, "macros": [plus], "vars": [{"name": "more", "value": "10"}]});
    project.metadata("jinja-macro-library/sums", &library);
    let windows = [
        "sourceId=crm effectiveTo=2024-01-28",
        "sourceId=crm effectiveFrom=2024-02-10",
        "sourceId=web effectiveFrom=2024-01-28",
    ];
    let (cases, calendar) = (cases(), table("SOURCE_CALENDAR", "calendar", &list("entries/entry", &windows)));
    let tables: Vec<_> = cases.iter().rev().map(|(xml, ..)| xml.clone()).chain([calendar]).collect();
    let services = ["db", "lite", "my"];
    for service in services {
        clients::model(&project, service, service);
        project.business_vault(service, "", &tables);
    }
    project.write("scrim.toml", services.map(|name| format!("vaults.{name}.model = '{name}.hbv'\n")).concat());
    project.run(&["vault", "build", "--model", "db.hbv"]).unwrap();

    let gateway = serve(&project, &services.join(" "));
    for (xml, columns, plain) in cases {
        let name = xml.split_once("<name>").unwrap().1.split_once('<').unwrap().0;
        let (sql, expected) = (format!("SELECT {columns} FROM {name}"), sorted(&mut database, &plain));
        assert!(!expected.is_empty(), "{name}");
        for (service, pushdown) in [("db", "on"), ("db", "off"), ("lite", "on"), ("my", "on")] {
            let mut client = gateway.connect_as_admin(service);
            client.lines(&format!("SET scrim.pushdown = {pushdown}"));
            assert_eq!(sorted(&mut client, &sql), expected, "{name} in {service} with pushdown {pushdown}");
        }
        if !xml.contains("SOURCE_QUERY") {
            assert_eq!(sorted(&mut database, &sql), expected, "{name} as it is built");
        }
    }
}

#[test]
fn a_version_has_the_source_of_its_best_ranked_value_and_a_delta_source_passes_nulls_over() {
    let (project, mut database) = project("ranks");
    database.lines(
        &(clients::schema("timestamp")
            + "INSERT INTO sat_crm (client_hk, name, load_date)
                   VALUES ('k', 'ash', '2024-01-01'), ('k', 'oak', '2024-04-01');
               INSERT INTO sat_web (client_hk, name, load_date)
                   VALUES ('k', 'ash', '2024-02-01'), ('k', 'elm', '2024-03-01'), ('k', NULL, '2024-05-01')"),
    );
    clients::model(&project, "v", "db");
    let history = |name, words: &str| {
        let config = list("satellite_configs/satellite_config", &[&format!("satelliteName=sat_web {words}")]);
        let ranks = mappings(&["sat_web name name rank=1", "sat_crm name name rank=2"]);
        scd2(name, "sat_crm sat_web", &[ranks, config, settings("sourceCalendarName=calendar")].concat())
    };
    let calendar = table("SOURCE_CALENDAR", "calendar", &list("entries/entry", &["sourceId=web mode=delta"]));
    let tables = [calendar, history("applied", ""), history("inherited", "sourceId=web"), history("seeded", "op=seed")];
    project.business_vault("v", "openEndSentinel=2999-01-01 validFromField=since", &tables);
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    let gateway = serve(&project, "v");
    let versions = |name| {
        let sql = format!("SELECT name, record_source, since::date, valid_to::date FROM {name} ORDER BY since");
        gateway.connect_as_admin("v").lines(&sql)
    };
    let (first, second) = ("ash|sat_crm|1900-01-01|2024-03-01", "elm|sat_web|2024-03-01|2024-05-01");
    assert_eq!(versions("applied"), [first, second, "NULL|sat_web|2024-05-01|2999-01-01"]);
    assert_eq!(versions("inherited"), [first, second, "oak|sat_crm|2024-05-01|2999-01-01"]);
    assert_eq!(versions("seeded"), ["ash|sat_crm|1900-01-01|2024-04-01", "oak|sat_crm|2024-04-01|2999-01-01"]);
}
