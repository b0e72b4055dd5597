//! What a source computes by itself as a table is read: its generated columns, and the SQL of its views.

use std::sync::Arc;

use scrim_catalog::Target;
use scrim_types::Result;

use crate::lineage::{GeneratedColumn, QualifiedName, Words};
use crate::source::{Driver, fetch_texts};
use crate::table::SourceTable;

#[derive(PartialEq)]
pub struct Definitions {
    generated: Vec<GeneratedColumn>,
    /// The SQL is empty where the source does not show it.
    views: Vec<(QualifiedName, String)>,
}

/// Lists the schema, name and SQL of each view that is computed as it is read.
pub(crate) fn views_query(target: &Target) -> &'static str {
    match target {
        Target::Postgres(_) => {
            "SELECT n.nspname::text, c.relname::text, pg_get_viewdef(c.oid)
             FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
             WHERE c.relkind = 'v' AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY c.oid"
        }
        Target::MySql(_) => {
            "SELECT table_schema, table_name, view_definition FROM information_schema.views
             WHERE table_schema NOT IN ('mysql', 'sys') ORDER BY 1, 2"
        }
        Target::Sqlite(_) => {
            "SELECT t.schema, t.name, s.sql FROM pragma_table_list t
             LEFT JOIN sqlite_schema s ON t.schema = 'main' AND s.type = 'view' AND s.name = t.name
             WHERE t.type = 'view' ORDER BY 1, 2"
        }
    }
}

impl Definitions {
    pub(crate) async fn read(driver: &Arc<dyn Driver>, views_query: &str) -> Result<Self> {
        let view = |[schema, name, sql]: [String; 3]| (QualifiedName::new(schema, name), sql);
        let views = fetch_texts(driver, views_query).await?.into_iter().map(view).collect();
        Ok(Self { generated: driver.clone().generated_columns().await?, views })
    }

    pub fn generated_columns(&self, table: &SourceTable) -> Vec<GeneratedColumn> {
        self.generated.iter().filter(|column| table.is_named(&column.table)).cloned().collect()
    }

    /// That of the table, if it is a view, and of each view that it names, at any depth.
    pub fn view_sql(&self, table: &SourceTable) -> Vec<&str> {
        let (mut found, mut rest): (Vec<_>, Vec<_>) = self.views.iter().partition(|(name, _)| table.is_named(name));
        let mut next = 0;
        while let Some((_, sql)) = found.get(next) {
            let words = Words::new(sql);
            found.extend(rest.extract_if(.., |(view, _)| words.has(&view.name)));
            next += 1;
        }
        found.into_iter().map(|(_, sql)| sql.as_str()).collect()
    }
}

impl SourceTable {
    /// False only if the source has said that it stores the table.
    pub fn may_be_view(&self) -> bool {
        self.arrangement.indexed.is_none()
    }

    fn is_named(&self, QualifiedName { schema, name }: &QualifiedName) -> bool {
        let name = self.dialect.quote(name);
        [format!("{}.{name}", self.dialect.quote(schema)), name].iter().any(|it| it.eq_ignore_ascii_case(&self.from))
    }
}
