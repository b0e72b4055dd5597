//! The ways to a restricted table that only its source knows of.

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use scrim_tests::{Client, Gateway, MariaDb, PASSWORD, Postgres, Stand, eventually, free_port};
use serde_json::json;

const STAFF: &str = "
    CREATE TABLE staff (id int, region varchar(9)); INSERT INTO staff VALUES (1, 'north'), (2, 'south');
    CREATE TABLE other (id int, staff int); INSERT INTO other VALUES (1, 0), (2, 0);
    CREATE VIEW plain AS SELECT id FROM staff;
    CREATE VIEW deep AS SELECT id FROM plain;
    CREATE VIEW joined AS SELECT o.id FROM other o JOIN staff USING (id);
    CREATE VIEW counted AS SELECT count(*) AS id FROM deep;
    CREATE VIEW tested AS SELECT id FROM other WHERE EXISTS (SELECT 1 FROM staff);
    CREATE VIEW unrelated AS SELECT id, staff FROM other;";
const VIEWS: &str = "plain deep joined counted tested";

fn filter(card: &str) -> String {
    format!("[[filters]]\nservice = 's'\ncard = '{card}'\neveryone = \"region = 'north'\"\nexcept = ['chief']\n")
}

/// A card with the column `id` for each word.
fn tables(connection: &str, names: &str) -> Vec<String> {
    names.split_whitespace().map(|name| hop::table(name, connection, "id")).collect()
}

fn renamed(name: &str, connection: &str, table: &str) -> String {
    hop::with(&hop::table(name, connection, "id"), &hop::text("tableName", table))
}

fn piped(project: &Project, name: &str, sql: &str) -> String {
    Pipeline::from("TableInput", &format!("connection=db; sql={sql};")).card(project, name, "id:Integer")
}

/// The service `s` has these cards, beside `staff` of the connection `db` with its filter.
fn serve(project: &Project, cards: &[String], more_policies: &str) -> Gateway {
    project.service("s", &[&[hop::table("staff", "db", "id region")], cards].concat());
    project.write("scrim.toml", format!("roles.chief = {{}}\n{}{more_policies}", filter("staff")));
    Gateway::start(project)
}

#[track_caller]
fn assert_closed(gateway: &Gateway, cards: &str) {
    let mut client = gateway.connect("s");
    for card in cards.split_whitespace() {
        let outcome = client.ask(&format!("TABLE {card}")).map(|answer| answer.lines());
        let is_closed = outcome.as_ref().is_err_and(|it| it.code == "55000" && !it.whole.contains("scrim.toml"));
        assert!(is_closed, "{card}: {outcome:?}");
    }
}

/// Each word is a card, `=` and the ids that it gives.
#[track_caller]
fn assert_served(gateway: &Gateway, cards: &str) {
    let mut client = gateway.connect_as_admin("s");
    for (card, ids) in cards.split_whitespace().filter_map(|word| word.split_once('=')) {
        assert_eq!(client.lines(&format!("SELECT id FROM {card} ORDER BY 1")).join(","), ids, "{card}");
    }
}

fn postgres_project(database: &str, sql: &str) -> (Project, Client) {
    let (postgres, project) = (&Stand::shared().postgres, Project::default());
    postgres.connect("postgres").lines(&format!("CREATE DATABASE {database}"));
    let mut client = postgres.connect(database);
    client.lines(&format!("{STAFF}{sql}"));
    project.server("db", "POSTGRESQL", postgres.port, database, "");
    (project, client)
}

fn mariadb_project(database: &str, sql: &str) -> Project {
    let (mariadb, project) = (&Stand::shared().mariadb, Project::default());
    mariadb.run(&format!("CREATE DATABASE {database}; USE {database}; {STAFF}{sql}"));
    project.server("db", "MARIADB", mariadb.port, database, "");
    project
}

fn connection(project: &Project, name: &str, kind: &str, url: &str, user: &str) {
    let fields =
        json!({"manualUrl": format!("jdbc:{}://{url}", kind.to_lowercase()), "username": user, "password": PASSWORD});
    project.metadata(&format!("rdbms/{name}"), &json!({"rdbms": {kind: fields}}));
}

#[test]
fn views_of_a_restricted_table_are_closed_wherever_they_are_read() {
    let lite = Project::default();
    lite.sqlite("db", STAFF);
    for project in [postgres_project("ways_views", "").0, mariadb_project("ways_views", ""), lite] {
        let mut cards = tables("db", &format!("{VIEWS} unrelated other"));
        cards.extend([
            hop::free_sql("free", "SELECT id FROM deep"),
            hop::query("clause", "deep", &[], "deep.id", "id > 0"),
            hop::query("probing", "other", &[], "other.id", "id IN (SELECT id FROM deep)"),
            hop::query("innocent", "other", &[], "other.id", "id IN (SELECT id FROM unrelated)"),
            hop::masking("passed", "TABLE:plain", "id"),
            piped(&project, "piped", "SELECT id FROM deep"),
            piped(&project, "piped_other", "SELECT id FROM other"),
        ]);
        let gateway = serve(&project, &cards, "");
        assert_closed(&gateway, &format!("{VIEWS} free clause probing passed piped"));
        assert_served(&gateway, "staff=1 other=1,2 unrelated=1,2 innocent=1,2 piped_other=1,2");
        gateway.manage("user change operator --role chief");
        assert_served(&gateway, "deep=1,2 piped=1,2");
        let report = project.run(&["check"]).unwrap_or_else(|report| report);
        assert!(report.contains("\"deep\" reads its rows inside the source"), "{report}");
        assert!(!report.contains("\"unrelated\" reads"), "{report}");
    }
}

#[test]
fn routines_foreign_tables_and_statistics_of_postgres_are_followed_or_closed() {
    let port = Stand::shared().postgres.port;
    let (project, _) = postgres_project(
        "ways_routines",
        &format!(
            "CREATE MATERIALIZED VIEW stored AS TABLE deep;
            CREATE FUNCTION ids() RETURNS SETOF int LANGUAGE sql AS 'SELECT id FROM deep';
            CREATE FUNCTION atomic_ids() RETURNS SETOF int LANGUAGE sql BEGIN ATOMIC SELECT ids(); END;
            CREATE FUNCTION dynamic_ids() RETURNS SETOF int LANGUAGE plpgsql
                AS $$BEGIN RETURN QUERY EXECUTE 'SELECT id FROM sta' || 'ff'; END$$;
            CREATE FUNCTION is_staff(int, int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (SELECT ids())';
            CREATE OPERATOR ### (leftarg = int, rightarg = int, function = is_staff);
            CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 2 * $1; END';
            CREATE VIEW called AS SELECT atomic_ids() AS id;
            CREATE VIEW dynamic AS SELECT dynamic_ids() AS id;
            CREATE VIEW operated AS SELECT id FROM other WHERE id ### 0;
            CREATE VIEW marked_up AS SELECT query_to_xml('TABLE sta' || 'ff', true, true, '')::text AS id;
            CREATE VIEW sampled AS SELECT histogram_bounds::text AS id FROM pg_stats;
            CREATE VIEW doubled AS SELECT twice(id) AS id FROM other;
            CREATE SCHEMA archive; CREATE TABLE archive.staff AS SELECT 7 AS id;
            CREATE VIEW archived AS TABLE archive.staff;
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER loop FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '127.0.0.1', port '{port}', dbname 'ways_routines');
            CREATE USER MAPPING FOR PUBLIC SERVER loop OPTIONS (user 'scrim', password '{PASSWORD}');
            CREATE FOREIGN TABLE far (id int) SERVER loop OPTIONS (table_name 'deep');
            CREATE FOREIGN TABLE farther (id int) SERVER loop OPTIONS (table_name 'far');
            CREATE FOREIGN TABLE far_other (id int) SERVER loop OPTIONS (table_name 'other')"
        ),
    );
    let closed = "stored called dynamic operated marked_up sampled far farther";
    let mut cards = tables("db", &format!("{closed} doubled archived far_other other"));
    cards.push(hop::query("clause", "other", &[], "other.id", "is_staff(id, 0)"));
    cards.push(piped(&project, "piped", "SELECT ids() AS id"));
    let gateway = serve(&project, &cards, "");
    assert_closed(&gateway, &format!("{closed} clause piped"));
    assert_served(&gateway, "doubled=2,4 archived=7 far_other=1,2");
}

#[test]
fn partitions_and_heirs_are_closed_until_they_have_the_same_policy() {
    let (project, _) = postgres_project(
        "ways_family",
        "CREATE TABLE temps () INHERITS (staff); CREATE TABLE interns () INHERITS (temps);
        INSERT INTO interns VALUES (3, 'north'), (4, 'south');
        CREATE TABLE visit (id int, region text) PARTITION BY LIST (id);
        CREATE TABLE visit_1 PARTITION OF visit FOR VALUES IN (1); CREATE TABLE visit_2 PARTITION OF visit DEFAULT;
        INSERT INTO visit VALUES (1, 'south'), (2, 'south')",
    );
    let weaker = filter("temps").replace("region = 'north'", "id > 0");
    let policies = [filter("interns"), filter("visit_1")].concat();
    let cards = tables("db", "temps interns visit visit_1 visit_2");
    let gateway = serve(&project, &cards, &policies);
    assert_closed(&gateway, "temps visit");
    assert_served(&gateway, "staff=1,3 interns=3 visit_1= visit_2=2");
    assert_closed(&serve(&project, &cards, &weaker), "temps interns");
}

#[test]
fn a_policy_on_a_masking_card_closes_the_ways_to_its_hidden_table() {
    let (project, _) = postgres_project(
        "ways_stand_in",
        "CREATE TABLE temps () INHERITS (staff); INSERT INTO temps VALUES (3, 'south')",
    );
    let mut cards = tables("db", "deep unrelated");
    for name in ["staff", "temps"] {
        let table =
            hop::with(&hop::table(&format!("{name}_private"), "db", "id region"), &hop::text("tableName", name));
        cards.extend([hop::hidden(&table), hop::masking(name, &format!("TABLE:{name}_private"), "id region")]);
    }
    cards.push(piped(&project, "piped", "SELECT id FROM staff"));
    project.service("s", &cards);
    let serve = |filters: &[String]| {
        project.write("scrim.toml", format!("roles.chief = {{}}\n{}", filters.concat()));
        Gateway::start(&project)
    };
    let gateway = serve(&[filter("staff")]);
    assert_closed(&gateway, "deep temps piped");
    assert_served(&gateway, "staff=1 unrelated=1,2");
    assert_served(&serve(&[filter("staff"), filter("temps")]), "staff=1 temps=");
}

#[test]
fn a_second_name_for_a_database_leads_around_no_policy() {
    let stand = Stand::shared();
    let (postgres, _) = postgres_project("ways_names", "");
    postgres_project("ways_names_apart", "");
    mariadb_project("ways_names_apart", "");
    let servers = [
        (postgres, "POSTGRESQL", stand.postgres.port),
        (mariadb_project("ways_names", ""), "MARIADB", stand.mariadb.port),
    ];
    for (project, kind, port) in servers {
        connection(&project, "alias", kind, &format!("localhost:{port}/ways_names"), "scrim");
        connection(&project, "apart", kind, &format!("localhost:{port}/ways_names_apart"), "scrim");
        let mut cards = vec![renamed("twin", "alias", "staff"), renamed("namesake", "apart", "staff")];
        cards.extend([tables("alias", "deep other"), tables("apart", "plain")].concat());
        let gateway = serve(&project, &cards, "");
        assert_closed(&gateway, "twin deep");
        assert_served(&gateway, "other=1,2 namesake=1,2 plain=1,2");
    }

    let project = Project::default();
    project.sqlite("db", STAFF);
    project.sqlite("apart", STAFF);
    let file = project.home().join("link.db");
    std::fs::hard_link(project.home().join("db.db"), &file).unwrap();
    project.metadata("rdbms/link", &json!({"rdbms": {"SQLITE": {"databaseName": file}}}));
    let attaching = json!({"databaseName": project.home().join("apart.db"),
        "attributes": {"SQL_CONNECT": format!("ATTACH '{}' AS far", file.display())}});
    project.metadata("rdbms/attaching", &json!({"rdbms": {"SQLITE": attaching}}));
    let attached = hop::with(&renamed("attached", "attaching", "staff"), &hop::text("schemaName", "far"));
    let cards = [
        renamed("twin", "link", "staff"),
        renamed("deep", "link", "deep"),
        renamed("plain", "apart", "plain"),
        attached,
    ];
    let gateway = serve(&project, &cards, "");
    assert_closed(&gateway, "deep attached");
    assert_served(&gateway, "twin=1 plain=1,2");
}

#[test]
fn a_replica_is_the_same_database() {
    let primary = Postgres::start_on(free_port(), &["wal_level=logical"]);
    primary.connect("postgres").lines(&format!("{STAFF} CREATE PUBLICATION everything FOR ALL TABLES"));
    let standby = primary.standby();
    let (project, mut subscriber) = postgres_project("ways_subscriber", "");
    subscriber.lines(&format!(
        "CREATE SUBSCRIPTION copy CONNECTION '{}' PUBLICATION everything WITH (enabled = false)",
        primary.url("postgres")
    ));
    project.server("db", "POSTGRESQL", primary.port, "postgres", "");
    project.server("standby", "POSTGRESQL", standby.port, "postgres", "");
    project.server("subscriber", "POSTGRESQL", Stand::shared().postgres.port, "ways_subscriber", "");
    let cards = [tables("standby", "plain other"), tables("subscriber", "deep unrelated")].concat();
    let gateway = serve(&project, &[cards, vec![renamed("twin", "standby", "staff")]].concat(), "");
    assert_closed(&gateway, "twin plain deep");
    assert_served(&gateway, "other=1,2 unrelated=1,2");

    let (project, second) = (mariadb_project("ways_replica", ""), MariaDb::start());
    second.run(&format!("CREATE DATABASE ways_replica; USE ways_replica; {STAFF}"));
    project.server("second", "MARIADB", second.port, "ways_replica", "");
    let cards = [renamed("twin", "second", "staff"), renamed("other", "second", "other")];
    assert_served(&serve(&project, &cards, ""), "twin=1,2");
    let port = Stand::shared().mariadb.port;
    second.run(&format!("CHANGE MASTER TO master_host = '127.0.0.1', master_port = {port}; START SLAVE SQL_THREAD"));
    let gateway = serve(&project, &cards, "");
    assert_closed(&gateway, "twin");
    assert_served(&gateway, "other=1,2");
}

#[test]
fn what_mariadb_keeps_from_the_login_is_closed() {
    let project = mariadb_project(
        "ways_hidden",
        &format!(
            "CREATE FUNCTION heads() RETURNS int RETURN (SELECT count(*) FROM staff);
            CREATE VIEW called AS SELECT heads() AS id;
            SET sql_quote_show_create = 0; CREATE VIEW unquoted AS SELECT id FROM staff;
            SET sql_quote_show_create = 1, sql_mode = ANSI; CREATE VIEW standard AS SELECT id FROM staff;
            CREATE USER blind IDENTIFIED BY '{PASSWORD}', peeking IDENTIFIED BY '{PASSWORD}';
            GRANT SELECT ON ways_hidden.* TO blind; GRANT SELECT, SHOW VIEW ON ways_hidden.deep TO peeking"
        ),
    );
    for user in ["blind", "peeking"] {
        connection(&project, user, "MARIADB", &format!("127.0.0.1:{}/ways_hidden", Stand::shared().mariadb.port), user);
    }
    let cards =
        [tables("blind", "plain other"), tables("peeking", "deep"), tables("db", "called unquoted standard")].concat();
    let gateway = serve(&project, &cards, "");
    assert_closed(&gateway, "plain deep called unquoted standard");
    assert_served(&gateway, "other=1,2");
}

#[test]
fn a_view_that_is_redefined_closes_its_cached_plans() {
    let (project, mut database) = postgres_project("ways_redefined", "");
    let gateway = serve(&project, &tables("db", "unrelated"), "");
    let mut client = gateway.connect("s");
    client.lines("PREPARE lookup AS SELECT id FROM unrelated WHERE id = 2");
    assert_eq!(client.lines("EXECUTE lookup"), ["2"]);
    let start = std::time::Instant::now();
    database.lines("CREATE OR REPLACE VIEW unrelated AS SELECT id, 0 AS staff FROM staff");
    eventually(|| client.ask("EXECUTE lookup").is_err_and(|failure| failure.code == "55000"));
    assert!(start.elapsed().as_secs() < 20);
}

#[test]
fn the_except_of_one_table_s_mask_lifts_no_mask_of_another() {
    let project = Project::default();
    project.sqlite("db", STAFF);
    let both = piped(&project, "both_tables", "SELECT staff.id FROM staff JOIN other USING (id)");
    let mask = |card: &str, except: &str| {
        format!("[[masks]]\nservice = 's'\ncard = '{card}'\ncolumns = ['id']\nkind = 'null'\nexcept = [{except}]\n")
    };
    let cards = [tables("db", "other joined"), vec![both, piped(&project, "one", "SELECT id FROM staff")]].concat();
    let gateway = serve(&project, &cards, &(mask("staff", "'chief'") + &mask("other", "")));
    gateway.manage("user change reader --role chief");
    assert_eq!(gateway.connect("s").lines("SELECT count(id) FROM one"), ["2"]);
    assert_closed(&gateway, "both_tables joined");
}

#[test]
fn a_policy_on_a_source_that_is_down_closes_only_its_namesakes() {
    let (project, _) = postgres_project("ways_down", "");
    project.server("up", "POSTGRESQL", Stand::shared().postgres.port, "ways_down", "");
    project.server("db", "POSTGRESQL", free_port(), "ways_down", "");
    let gateway = serve(&project, &tables("up", "other unrelated deep"), "");
    assert_served(&gateway, "other=1,2 unrelated=1,2");
    assert_closed(&gateway, "deep");
}

#[test]
fn check_names_the_views_that_show_what_a_model_hides_or_masks() {
    let (project, _) = postgres_project("ways_masked", "CREATE VIEW regions AS SELECT region AS id FROM staff");
    project.metadata("masking-pattern/token", &json!({"storage": "MEMORY"}));
    let mut cards = tables("db", "regions deep unrelated");
    cards.extend(
        [hop::table("staff", "db", "id region"), hop::table("other", "db", "id")].map(|card| hop::hidden(&card)),
    );
    cards.push(hop::masking("masked", "TABLE:staff", "id region=token"));
    project.service("s", &cards);
    let report = project.run(&["check"]).unwrap_or_else(|report| report);
    let is_named = |card| report.contains(&format!("may be read through \"s\".\"{card}\", inside the source"));
    assert_eq!(["regions", "unrelated", "deep"].map(is_named), [true, true, false], "{report}");
}
