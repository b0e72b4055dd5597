//! The project that the client tests share, over `tests/data/library.sql`.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project, tag, text};
use scrim_tests::{Client, Gateway, PASSWORD, Postgres, READER};
use serde_json::json;

/// The database, the schema and the service.
pub const LIBRARY: &str = "library";
/// It is there to be cancelled.
pub const ENDLESS_QUERY: &str =
    "SELECT count(*) FROM generate_series(1, 100000) a, generate_series(1, 100000) b WHERE a + b < 0";

pub struct Library {
    pub postgres: Postgres,
    pub gateway: Gateway,
    pub project: Project,
}

impl Library {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Library> = LazyLock::new(Library::start);
        &SHARED
    }

    /// As the owner, to whom the standard's views show constraints.
    pub fn reference(&self) -> Client {
        self.postgres.connect(LIBRARY)
    }

    fn start() -> Self {
        let postgres = Postgres::start();
        let mut admin = postgres.connect("postgres");
        admin.lines(&format!("CREATE DATABASE {LIBRARY}"));
        admin.lines(&format!(
            "CREATE USER {READER} PASSWORD '{PASSWORD}'; ALTER DATABASE {LIBRARY} SET search_path = {LIBRARY}"
        ));
        postgres.connect(LIBRARY).lines(include_str!("../../data/library.sql"));

        let project = Project::default();
        project.server("pg", "POSTGRESQL", postgres.port, LIBRARY, "");
        project.service(LIBRARY, &library_cards());
        project.service("members", &member_cards());
        project.service("closed", &library_cards());
        let pattern = json!({"valueSource": "SYNTHETIC", "storage": "MEMORY", "prefix": "Member "});
        project.metadata("masking-pattern/alias", &pattern);
        Self { gateway: Gateway::start(&project), postgres, project }
    }
}

fn library_cards() -> Vec<String> {
    let book = hop::table("book", "pg", "id* author_id title price binding tags isbn facts weight in_print");
    vec![
        hop::table("author", "pg", "id* name born mentor_id"),
        described(&hop::with(&book, &text("description", "One row for each title")), "price", "With tax"),
        hop::table("Copy", "pg", "book_id* No* tag bought scan"),
        hop::table("loan", "pg", "id* copy_no book_id taken term due"),
        hop::free_sql("cheap", "SELECT id, title FROM book WHERE price < 10"),
        relationship("taught_by", "author mentor_id", "author id"),
        relationship("written_by", "book author_id", "author id"),
        // With the key at the child's end, as models often have it.
        relationship("copy_of", "book id", "Copy book_id"),
        relationship("lends", "loan book_id copy_no", "Copy book_id No"),
    ]
}

fn member_cards() -> Vec<String> {
    let members = hop::table("secret_member", "pg", "id* name branch favourite_id");
    vec![
        hop::hidden(&hop::with(&members, &text("schemaName", "members"))),
        hop::table("book", "pg", "id* title"),
        described(&hop::masking("member", "TABLE:secret_member", "id* name=alias branch"), "name", "In full"),
        hop::masking("roll", "MASKING:member", "name branch"),
        relationship("secret_favourite", "secret_member favourite_id", "book id"),
    ]
}

fn described(card: &str, column: &str, description: &str) -> String {
    let name = text("name", column);
    card.replacen(&name, &(text("description", description) + &name), 1)
}

/// Each end is a table's name and then its columns.
fn relationship(name: &str, child: &str, parent: &str) -> String {
    let end = |side: &str, words: &str| {
        let (table, columns) = words.split_once(' ').unwrap();
        let columns: String = columns.split(' ').map(|column| text(&format!("{side}_column"), column)).collect();
        text(&format!("{side}TableName"), table) + &tag(&format!("{side}_columns"), &columns)
    };
    tag("relationship", &[text("name", name), end("child", child), end("parent", parent)].concat())
}
