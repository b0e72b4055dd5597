//! Table Input, on each kind of source.

use scrim_tests::Stand;
use scrim_tests::pipeline::{Pipeline, Served};

const TABLE: &str = "CREATE TABLE piped (id int, word varchar(9), price decimal(5, 2));
    INSERT INTO piped VALUES (1, 'oak', 1.5), (2, 'OAK', 2), (3, 'elm', NULL), (4, 'it''s', 4)";

#[test]
fn a_table_input_takes_filters_and_parameters_to_its_source() {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(TABLE);
    stand.mariadb.run(TABLE);
    for connection in ["pg", "my", "lite"] {
        let project = stand.new_project();
        project.sqlite("lite", TABLE);
        let settings = |sql: &str, more: &str| format!("connection={connection}; sql={sql}; {more}");
        let query = |sql: &str, more: &str| Pipeline::from("TableInput", &settings(sql, more));
        let lookup =
            |sql, more| Pipeline::default().grid("keys", "w", "it's / elm").then("TableInput", &settings(sql, more));
        let filtered = query(
            "SELECT id, word, price, id * 2 AS twice FROM piped WHERE id < ${TOP} -- why?",
            "variables_active=Y;",
        )
        .with("info(parameters(parameter(name=TOP; default_value=4;)))")
        .then("FilterRows", "compare(condition(leftvalue=word; function=<>; value(text=oak;)))")
        .then("Calculator", "calculation(field_name=sum; calc_type=ADD; field_a=twice; field_b=id;)");
        let cards = [
            filtered.card(&project, "filtered", "id:Integer word price:Number sum:Integer"),
            query("SELECT id FROM piped ORDER BY id DESC", "limit=2;").card(&project, "top", "id:Integer"),
            lookup("SELECT id FROM piped WHERE word IN (?, ?) AND word <> '?'", "").card(
                &project,
                "listed",
                "id:Integer",
            ),
            lookup("SELECT id FROM piped WHERE word = {w}", "execute_each_row=Y; use_named_parameters=Y;").card(
                &project,
                "one_by_one",
                "id:Integer",
            ),
            query("SELECT absent FROM piped", "").card(&project, "broken", "absent"),
        ];
        let mut served = Served::new(project, &cards);
        for pushdown in ["off", "on"] {
            served.client.lines(&format!("SET scrim.pushdown = {pushdown}"));
            assert_eq!(served.rows("SELECT * FROM filtered ORDER BY id"), "2|OAK|2|6 / 3|elm|NULL|9", "{connection}");
            assert_eq!(served.rows("SELECT id FROM top ORDER BY id"), "3 / 4", "{connection}");
            assert_eq!(served.rows("SELECT id FROM listed ORDER BY id"), "3 / 4", "{connection}");
            assert_eq!(served.rows("TABLE one_by_one"), "4 / 3", "{connection}");
        }
        let explain = "EXPLAIN SELECT word FROM filtered WHERE id = 3";
        let plan = served.gateway.connect_as_admin("s").lines(explain).join("\n");
        assert!(plan.contains("piped") && !plan.contains("Filter"), "{plan}");
        assert!(!served.rows(explain).contains("piped"));
        assert!(!served.client.failure("TABLE broken").whole.contains("piped"));
        assert!(served.findings().contains("broken.hpl:1: transform \"first\": source"), "{}", served.findings());
    }
}
