//! Reads the layout of tables from a PostgreSQL source's catalog, with the statistics of their columns.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use scrim_types::quoting::quote;
use scrim_types::{Context, EnumType, Result, Type, Value, stable_oid};

use super::PostgresDriver;
use super::dialect::Postgres;
use super::exchange::Exchange;
use super::partitions::Partitions;
use crate::dialect::Dialect;
use crate::order::Arrangement;
use crate::source::{Survey, fetch};
use crate::statement::Request;
use crate::table::{ColumnStatistics, Layout, Role, Search, SourceColumn, Storage, TableName};

const SERVER: &str = "
    SELECT current_setting('server_version_num')::int8 / 10000, pg_encoding_to_char(encoding) = 'UTF8',
           datcollate IN ('C', 'POSIX') AND datctype IN ('C', 'POSIX') AND coalesce(to_jsonb(d) ->> 'datlocprovider', 'c') = 'c',
           current_setting('max_parallel_workers_per_gather')::int8
    FROM pg_catalog.pg_database d WHERE datname = current_database()";

/// `NOT NULL` need not hold in a child table, nor in old rows if it is `NOT VALID`.
const COLUMNS: &str = "
    SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), c.reltuples::float8, a.attname::text,
           b.oid::int8, (CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE a.atttypmod END)::int8,
           a.attnotnull AND (c.relkind = 'p' OR c.relkind = 'r' AND NOT c.relhassubclass) AND NOT EXISTS (
               SELECT FROM pg_catalog.pg_constraint
               WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND a.attnum = ANY (conkey)),
           a.attcollation::int8, b.typname::text,
           CASE WHEN b.typtype = 'e' THEN
               ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = b.oid ORDER BY enumsortorder)
           END,
           EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND a.attnum = ANY (conkey))
               AND NOT (c.relkind = 'r' AND c.relhassubclass),
           CASE WHEN c.relkind NOT IN ('r', 'm') OR c.relhassubclass THEN 'unknown'
                WHEN NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indkey[0] = a.attnum)
                THEN CASE WHEN c.reltuples < 10000 THEN 'short scan' ELSE 'long scan' END
                WHEN c.reltuples < 100000 OR c.relrowsecurity THEN 'index'
                WHEN EXISTS (SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_opclass o ON o.oid = indclass[0]
                             JOIN pg_catalog.pg_am m ON m.oid = o.opcmethod
                             WHERE indrelid = c.oid AND indkey[0] = a.attnum AND indisvalid AND indpred IS NULL
                               AND o.opcdefault AND m.amname = 'btree')
                 AND EXISTS (SELECT FROM pg_catalog.pg_stats s WHERE s.schemaname = n.nspname AND s.tablename = c.relname
                               AND s.attname = a.attname AND abs(s.correlation) > 0.9)
                THEN 'clustered' END,
           CASE WHEN c.relkind IN ('r', 'm') AND NOT c.relhassubclass AND c.relpages > 1 AND c.relam = 2
                THEN CASE WHEN has_table_privilege(c.oid, 'SELECT') THEN c.relpages::int8 END END
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    JOIN pg_catalog.pg_type b ON b.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END
    WHERE c.relname = ANY ($1::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    ORDER BY c.oid, a.attnum";

const STATISTICS: &str = "
    SELECT schemaname::text, tablename::text, attname::text, n_distinct::float8,
           substring(histogram_bounds::text FROM '^.([^,]{1,40}),'), substring(right(histogram_bounds::text, 42) FROM ',([^,]*).$')
    FROM pg_catalog.pg_stats WHERE tablename = ANY ($1::name[]) AND n_distinct <> 0
    ORDER BY 1, 2, inherited";

/// For each table that is stored by itself: whether its rows lie as they were inserted, and the columns of its indexes.
/// An index on an expression has a NULL among them.
const ARRANGEMENTS: &str = "
    SELECT n.nspname::text, c.relname::text,
           c.relam = 2 AND has_table_privilege(c.oid, 'SELECT')
               AND NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisclustered),
           ARRAY(SELECT a.attname::text FROM pg_catalog.pg_index i CROSS JOIN unnest(i.indkey::int2[]) k (number)
                 LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number WHERE indrelid = c.oid)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = ANY ($1::name[]) AND c.relkind = 'r' AND NOT c.relhassubclass";

/// Smaller tables are read so quickly that their statistics decide nothing.
const MIN_ROWS_FOR_STATISTICS: f64 = 1000.0;

/// The OIDs of no collation, the database's default, and C.
const PLAIN_COLLATIONS: [i64; 3] = [0, 100, 950];

pub async fn describe(driver: Arc<PostgresDriver>, wanted: &[TableName]) -> Result<Survey> {
    use Type::{Bool, Float8, Int8, Text};
    let server = fetch(driver.clone(), SERVER, Vec::new(), &[Int8, Bool, Bool, Int8]).await?.concat();
    let flag = |value: Option<&Value>| value == Some(&Value::Bool(true));
    let major_version = server.first().and_then(Value::as_int).unwrap_or(0);
    // As many processes as the source gives to a query of its own, and no more than the gateway can keep up with.
    let workers = server.get(3).and_then(Value::as_int).unwrap_or(0) as usize;
    let readers = (1 + workers).min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    let (is_utf8, default_collation_is_c) = (flag(server.get(1)), flag(server.get(2)));
    let dialect = Postgres { major_version, is_utf8, default_collation_is_c, readers };

    let names: Vec<_> = wanted.iter().flat_map(|table| &table.names).map(|name| Value::from(name.as_str())).collect();
    let types = [Text, Text, Bool, Float8, Text, Int8, Int8, Bool, Int8, Text, Text.array_of(), Bool, Text, Int8];
    let names = vec![Value::Array(names.into())];
    let columns = fetch(driver.clone(), COLUMNS, names.clone(), &types).await?;
    let partitions = Partitions::of(driver.clone(), names.clone()).await?;
    let arrangements = fetch(driver.clone(), ARRANGEMENTS, names, &[Text, Text, Bool, Text.array_of()]).await?;
    let arrangements: HashMap<_, _> = arrangements.iter().map(|row| (&row[..2], arrangement(&row[2..]))).collect();
    let tables: Vec<_> = columns.chunk_by(|a, b| a[..2] == b[..2]).collect();
    let large = tables.iter().filter(|table| table[0][3].as_float() >= Some(MIN_ROWS_FOR_STATISTICS));
    let large = Value::Array(large.map(|table| table[0][1].clone()).collect());
    // Answers do not depend on statistics, so a source that withholds them is still served.
    let measures = fetch(driver.clone(), STATISTICS, vec![large], &[Text, Text, Text, Float8, Text, Text]).await;
    let measures = measures.unwrap_or_default();
    let measures: HashMap<_, _> =
        measures.chunk_by(|a, b| a[..2] == b[..2]).map(|rows| (&rows[0][..2], rows)).collect();

    let mut found: HashMap<(Option<String>, String), Layout> = HashMap::new();
    for table in tables {
        let [schema, name] = [0, 1].map(|position| text(&table[0][position]));
        let mut layout = Layout {
            from: format!("{}.{}", dialect.quote(&schema), dialect.quote(&name)),
            columns: table.iter().map(|row| Arc::new(column(&driver.name, &row[4..]))).collect(),
            rows: table[0][3].as_float().filter(|rows| *rows > 0.0),
            // An earlier release would scan the whole table for each range.
            pages: table[0][13].as_int().filter(|_| major_version >= 14).map(|pages| pages as u32),
            has_children: false,
            statistics: Arc::default(),
            arrangement: arrangements.get(&table[0][..2]).cloned().unwrap_or_default(),
        };
        let own = measures.get(&table[0][..2]).copied().unwrap_or_default();
        layout.statistics = Arc::new(own.iter().filter_map(|row| statistics(&layout, &row[2..])).collect());
        partitions.measure(&table[0][..2], &mut layout);
        if flag(table[0].get(2)) {
            found.insert((None, name.clone()), layout.clone());
        }
        found.insert((Some(schema), name), layout);
    }
    Ok(Survey::new(Arc::new(dialect), wanted, |schema, name| {
        found.get(&(schema.map(str::to_owned), name.to_owned())).cloned()
    }))
}

fn column(connection: &str, row: &[Value]) -> SourceColumn {
    let number = |position: usize| row[position].as_int().unwrap_or(-1);
    let as_text = Some(("(".to_owned(), "::text COLLATE \"C\")".to_owned()));
    let (ty, typmod, reading) = match (Type::from_oid(number(1) as u32).filter(is_read_as_itself), row[6].as_array()) {
        (Some(ty), _) => {
            let collated = !PLAIN_COLLATIONS.contains(&number(4));
            (ty, number(2) as i32, collated.then(|| ("(".to_owned(), " COLLATE \"C\")".to_owned())))
        }
        (None, Some(labels)) => {
            let (name, labels) = (text(&row[5]), labels.elements().iter().map(text).collect());
            let identity = [connection, &number(1).to_string()];
            let (oid, array_oid) = (stable_oid("enum", &identity), stable_oid("enum array", &identity));
            (Type::Enum(Arc::new(EnumType { oid, array_oid, schema: String::new(), name, labels })), -1, as_text)
        }
        (None, None) => (Type::Text, -1, as_text),
    };
    SourceColumn {
        name: text(&row[0]),
        ty,
        typmod,
        not_null: row[3] == Value::Bool(true),
        in_primary_key: row[7] == Value::Bool(true),
        reading,
        storage: Storage::Exact,
        search: match row.get(8).and_then(Value::as_text) {
            Some("long scan") => Search::LongScan,
            Some("short scan") => Search::ShortScan,
            Some("clustered") => Search::ClusteredIndex,
            _ => Search::IndexOrUnknown,
        },
        collation: None,
        guess: None,
        role: Role::Value,
    }
}

fn arrangement(row: &[Value]) -> Arrangement {
    let place = || SourceColumn::of_insertion("ctid", Type::Bytea, Some(("pg_catalog.tidsend(", ")")));
    let names = row[1].as_array().map_or(&[][..], |names| names.elements());
    Arrangement {
        insertion: (row[0] == Value::Bool(true)).then(place),
        indexed: names.iter().map(|name| name.as_text().map(str::to_owned)).collect::<Option<_>>().map(Arc::new),
    }
}

/// `row` has the column's name, its count of values (a negative one is a share of the rows) and its bounds.
fn statistics(layout: &Layout, row: &[Value]) -> Option<(String, ColumnStatistics)> {
    let column = layout.columns.iter().find(|column| Some(column.name.as_str()) == row[0].as_text())?;
    let distinct =
        row[1].as_float().and_then(|count| if count < 0.0 { Some(-count * layout.rows?) } else { Some(count) })?;
    let bound = |value: &Value| column.ty.parse(value.as_text()?.trim_matches('"'), -1, &Context::default()).ok();
    Some((column.name.clone(), ColumnStatistics { distinct, bounds: bound(&row[2]).zip(bound(&row[3])) }))
}

/// The rest mean something only inside the source, as a `regclass` does, and are read as their text.
fn is_read_as_itself(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => is_read_as_itself(element),
        Type::Reg(_) | Type::Xid | Type::AclItem | Type::NodeTree | Type::Int2Vector | Type::OidVector => false,
        _ => !matches!(ty, Type::Unknown | Type::Void | Type::Record(_) | Type::Pseudo(_)),
    }
}

fn text(value: &Value) -> String {
    value.as_text().unwrap_or_default().to_owned()
}

pub async fn describe_query(driver: Arc<PostgresDriver>, query: &str) -> Result<Layout> {
    let request = Request::new(format!("SELECT * FROM {query} q LIMIT 0"), Vec::new(), Vec::new());
    let mut exchange = Exchange::start(driver.clone(), Arc::new(request), &[], &[]).await?;
    while exchange.next_row().await?.is_some() {}
    let mut names: Vec<String> = Vec::new();
    for field in &exchange.fields {
        let mut own =
            std::iter::once(field.name.clone()).chain((1..).map(|number| format!("{:.50}_{number}", field.name)));
        names.push(own.find(|name| !names.contains(name)).unwrap_or_default());
    }
    let quoted: Vec<_> = names.iter().map(|name| quote(name)).collect();
    let from = format!("(SELECT * FROM {query} q ({}))", quoted.join(", "));
    // A result does not tell its collations. To read a column in another than its own would keep it from its index.
    let is_text = |ty: Type| matches!(ty.element().unwrap_or(ty), Type::Text | Type::Varchar | Type::Bpchar);
    let tests = exchange.fields.iter().zip(&quoted).map(|(field, name)| {
        match Type::from_oid(field.type_id).is_some_and(is_text) {
            true => format!("(pg_catalog.pg_collation_for(q.{name}) IN ('\"default\"', '\"C\"')) IS TRUE"),
            false => "true".to_owned(),
        }
    });
    let tests = Vec::from_iter(tests).join(", ");
    let sql = format!("SELECT {tests} FROM (SELECT) one LEFT JOIN (SELECT * FROM {from} q LIMIT 0) q ON true");
    let are_plain = fetch(driver.clone(), &sql, Vec::new(), &vec![Type::Bool; names.len()]).await?.concat();
    let described = exchange.fields.iter().zip(names).zip(are_plain).map(|((field, name), is_plain)| {
        let collation = if is_plain == Value::Bool(true) { 0 } else { -1 };
        let row = [
            name.into(),
            field.type_id.into(),
            field.type_modifier.into(),
            false.into(),
            collation.into(),
            Value::Null,
            Value::Null,
            false.into(),
        ];
        Arc::new(column(&driver.name, &row))
    });
    Ok(Layout { from, columns: described.collect(), ..Layout::default() })
}
