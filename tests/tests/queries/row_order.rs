//! No order, and no choice among ties, follows a masked or an omitted column.
//!
//! Two tables differ only in their salaries, which run opposite ways, and an index invites each source to
//! read in that order.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use scrim_tests::{Gateway, Stand};
use serde_json::json;

use crate::compare::assert_none;

const SERVICES: [&str; 3] = ["pg", "my", "lite"];
const WORLDS: [&str; 2] = ["rising", "falling"];
const ROWS: i32 = 3000;
/// The cards that each show `id`, `dept` and no more of the salary than NULL.
const CARDS: [&str; 8] = ["masked", "omitted", "ruled", "keyless", "free", "native", "viewed", "piped"];

fn tables(world: &str) -> String {
    let salary = |id: i32| if world == "rising" { id * 7 % ROWS } else { ROWS - id * 7 % ROWS };
    let rows = Vec::from_iter((1..=ROWS).map(|id| format!("({id}, {}, {}, NULL)", id % 3, salary(id)))).join(", ");
    // Wide rows make an index that holds all that is read the cheaper way.
    let padding = "x".repeat(200);
    let table = |name: &str, key: &str| {
        format!(
            "CREATE TABLE {world}_{name} (id bigint NOT NULL, dept bigint NOT NULL, salary bigint NOT NULL, note varchar(250){key});
             INSERT INTO {world}_{name} VALUES {rows};
             UPDATE {world}_{name} SET note = '{padding}';
             CREATE INDEX {world}_{name}_pay ON {world}_{name} (salary, id);
             CREATE INDEX {world}_{name}_dept ON {world}_{name} (dept, salary, id);"
        )
    };
    let view = format!("CREATE VIEW {world}_view AS SELECT id, dept, salary FROM {world}_staff ORDER BY salary;");
    [table("staff", ", PRIMARY KEY (id)"), table("ruled", ", PRIMARY KEY (id)"), table("heap", ""), view].concat()
}

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let (stand, schema) = (Stand::shared(), WORLDS.map(tables).concat());
    let mut postgres = stand.postgres.connect("source");
    postgres.lines(&schema);
    for statement in schema.split_terminator(';') {
        stand.mariadb.run(statement);
    }
    let (project, mut policy) = (stand.new_project(), String::new());
    project.sqlite("lite", &schema);
    project.metadata("masking-pattern/withheld", &json!({"valueSource": "SET_NULL"}));
    for (source, world) in SERVICES.into_iter().flat_map(|source| WORLDS.map(|world| (source, world))) {
        postgres.lines(&format!("VACUUM ANALYZE {world}_staff, {world}_ruled, {world}_heap"));
        let table = |card: &str, name: &str, columns: &str| {
            hop::with(&hop::table(card, source, columns), &hop::text("tableName", &format!("{world}_{name}")))
        };
        let piped =
            Pipeline::from("TableInput", &format!("connection={source}; sql=SELECT id, dept FROM {world}_staff;"));
        let service = format!("{source}_{world}");
        let cards = [
            hop::hidden(&table("raw", "staff", "id* dept salary note")),
            hop::hidden(&table("heap", "heap", "id dept salary note")),
            hop::masking("masked", "TABLE:raw", "id* dept salary:Integer=withheld"),
            hop::masking("keyless", "TABLE:heap", "id dept salary:Integer=withheld"),
            table("omitted", "staff", "id* dept"),
            table("ruled", "ruled", "id* dept salary note"),
            table("viewed", "view", "id dept"),
            hop::free_sql("free", "SELECT a.id, a.dept FROM raw a JOIN heap b ON a.salary = b.salary"),
            hop::query("native", "raw", &[], "raw.id raw.dept", "salary >= 0"),
            piped.card(&project, &format!("piped_{service}"), "id:Integer dept:Integer"),
            hop::free_sql("piped", &format!("SELECT * FROM piped_{service}")),
            hop::free_sql("first", "SELECT id, dept FROM raw ORDER BY dept LIMIT 5"),
            hop::free_sql("ranked", "SELECT id FROM raw ORDER BY salary LIMIT 3"),
        ];
        project.service(&service, &cards);
        policy += &format!("[[masks]]\nservice = '{service}'\ncard = 'ruled'\ncolumns = ['salary']\nkind = 'null'\n");
    }
    project.write("scrim.toml", policy);
    let gateway = Gateway::start(&project);
    (project, gateway)
});

const STATEMENTS: [&str; 19] = [
    "SELECT id FROM @",
    "SELECT id FROM @ LIMIT 5",
    "SELECT id FROM @ WHERE dept = 1",
    "SELECT id FROM @ ORDER BY dept DESC LIMIT 3",
    "SELECT id FROM @ ORDER BY dept LIMIT 3 OFFSET 1500",
    "SELECT DISTINCT ON (dept) id FROM @ ORDER BY dept",
    "SELECT DISTINCT id FROM @ LIMIT 5",
    "SELECT dept, md5(string_agg(id::text, ',')) FROM @ GROUP BY 1",
    "SELECT ARRAY(SELECT id FROM @ WHERE dept = 2)",
    "SELECT id, row_number() OVER (PARTITION BY dept) FROM @ ORDER BY id LIMIT 5",
    "SELECT DISTINCT first_value(id) OVER (ORDER BY dept) FROM @",
    "SELECT (SELECT id FROM @ c WHERE c.dept = d LIMIT 1) FROM generate_series(0, 2) d",
    "SELECT a.id, b.id FROM @ a JOIN @ b ON a.dept = b.id LIMIT 5",
    "SELECT id FROM @ WHERE dept = 0 UNION ALL SELECT id FROM @ WHERE dept = 1",
    "SELECT max(('x' || id)::int) FROM @",
    "SELECT sum((id = 1)::int * 1e30::float8 - (id = 2)::int * 1e30::float8 + (id = 3)::int) FROM @",
    "SELECT stddev(id::float8), corr(id, dept) FROM @",
    "SELECT DISTINCT stddev(id::float8) OVER () FROM @",
    "SELECT sum(CASE id WHEN 1 THEN 1 / (id - 1) WHEN 2 THEN id * 9223372036854775807 END) FROM @",
];

#[test]
fn worlds_that_differ_in_a_concealed_column_give_the_same_order() {
    let mut leaks = Vec::new();
    for (source, pushdown) in SERVICES.into_iter().flat_map(|source| [(source, "on"), (source, "off")]) {
        let mut worlds = WORLDS.map(|world| SERVED.1.connect(&format!("{source}_{world}")));
        worlds.iter_mut().for_each(|client| drop(client.lines(&format!("SET scrim.pushdown = {pushdown}"))));
        let statements = CARDS.iter().flat_map(|card| STATEMENTS.map(|sql| sql.replace('@', card)));
        for sql in statements.chain(["TABLE first".to_owned()]) {
            let [rising, falling] = worlds.each_mut().map(|client| match client.ask(&sql) {
                Ok(answer) => answer.lines(),
                Err(failure) if failure.code.starts_with("22") => {
                    vec![failure.code, failure.message.replace("rising", "falling")]
                }
                Err(failure) => panic!("{sql} on {source}: {}", failure.whole),
            });
            leaks.extend((rising != falling).then(|| format!("{sql} on {source} with pushdown {pushdown}")));
        }
    }
    assert_none(&leaks);
}

#[test]
fn an_order_that_the_author_chose_stays() {
    for source in SERVICES {
        assert_eq!(SERVED.1.connect(&format!("{source}_rising")).lines("TABLE ranked"), ["3000", "2143", "1286"]);
    }
}

#[test]
fn a_first_page_is_read_from_the_key_and_a_count_is_not_sorted() {
    for source in SERVICES {
        let mut admin = SERVED.1.connect_as_admin(&format!("{source}_rising"));
        let mut sent = |sql: &str| {
            admin.lines(&format!("EXPLAIN {sql}")).into_iter().find(|line| line.contains("Source")).unwrap()
        };
        let page = sent("SELECT * FROM masked LIMIT 20");
        let key = page.split("ORDER BY t1.").nth(1).unwrap_or_default().replace(['"', '`'], "");
        assert!(key.starts_with("id LIMIT 20") || key.starts_with("_rowid_ LIMIT 20"), "{page}");
        assert!(!sent("SELECT count(*), sum(id) FROM masked").contains("ORDER BY"));
    }
    let scan = SERVED.1.connect_as_admin("pg_rising").lines("EXPLAIN SELECT id FROM keyless LIMIT 20").concat();
    assert!(scan.contains("LIMIT 20") && !scan.contains("ORDER BY"), "{scan}");
}
