//! What the catalogs say of a source's columns is true of what is served.

use scrim_tests::{Stand, hop};

use crate::sources::{both_ways, serve};

const REQUIRED: &str = "SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = 's' AND is_nullable = 'NO' ORDER BY table_name, ordinal_position";

#[test]
fn not_null_is_shown_where_no_null_is_served() {
    let table = "CREATE TABLE priced (code varchar(9) NOT NULL, n int NOT NULL, day date NOT NULL, note text)";
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(table);
    stand.mariadb.run(table);
    // A zero date, and SQLite's blank text, read as NULL.
    for (connection, required) in [("pg", "code n day"), ("my", "code n"), ("lite", "code")] {
        let project = stand.new_project();
        project.sqlite("lite", table);
        let joined = hop::free_sql("joined", "SELECT b.code FROM priced a LEFT JOIN priced b ON a.n = b.n + 1");
        let (_gateway, mut client) = serve(&project, &[hop::table("priced", connection, "code n day note"), joined]);
        let expected: Vec<_> = required.split(' ').map(|column| format!("priced|{column}")).collect();
        assert_eq!(client.lines(REQUIRED), expected, "{connection}");
    }
}

#[test]
fn a_masked_column_is_not_said_to_be_not_null() {
    let project = hop::Project::default();
    project.sqlite("lite", "CREATE TABLE t (a text NOT NULL, b text NOT NULL, c text NOT NULL)");
    let policy = "[[masks]]\nservice = 's'\ncard = 't'\ncolumns = ['a', 'b']\nkind = 'null'\n";
    project.write("scrim.toml", policy);
    let (_gateway, mut client) = serve(&project, &[hop::table("t", "lite", "a b c")]);
    assert_eq!(client.lines(REQUIRED), ["t|c"]);
}

#[test]
fn every_listed_name_can_be_selected_however_long() {
    let stem = "выручка_за_квартал_до_вычета_налогов";
    let [plan, fact, alone] = [format!("{stem}_план"), format!("{stem}_факт"), format!("вся_{stem}")];
    let project = hop::Project::default();
    let columns = format!("{plan} int, {fact} int, {alone} int");
    let names = [&plan, &fact, &alone];
    let create =
        |(table, n)| format!("CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES ({n}1, {n}2, {n}3);");
    project.sqlite("lite", &names.iter().zip(1..).map(create).collect::<String>());
    let cards = names.map(|table| hop::table(table, "lite", &format!("{plan} {fact} {alone}")));
    let (_gateway, mut client) = serve(&project, &cards);
    let listed = "SELECT format('SELECT %I FROM %I', column_name, table_name) FROM information_schema.columns WHERE table_schema = 's'";
    let mut values: Vec<_> = client.lines(listed).iter().flat_map(|sql| client.lines(sql)).collect();
    values.sort();
    assert_eq!(values, ["11", "12", "13", "21", "22", "23", "31", "32", "33"]);
    both_ways(&mut client, &format!("SELECT {alone} FROM {alone}"), &["33"]);
    assert_eq!(client.failure(&format!("SELECT {fact} FROM {alone}")).code, "42703");
}
