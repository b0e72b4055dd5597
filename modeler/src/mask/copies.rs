//! Copies of personal columns that the source made itself, in a view or in another table.
//!
//! The model does not know what a source's view reads, so a copy is known by its values.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use scrim_catalog::{Card, CardKind, Connection, Definition, Service, Table};
use scrim_planner::Inspector;
use scrim_sources::Schema;
use scrim_sql::quote_name;
use scrim_types::Result;
use scrim_types::quoting::literal;

use super::personal::Personal;
use super::{Field, Subject};
use crate::{run_all, unmasked};

/// How many of a column's values decide.
const WITNESSES: usize = 12;
/// How far into a table a view's values are looked up, and how many in one statement.
const SEARCHED_ROWS: u32 = 1_000_000;
const SEARCHED_VALUES: usize = 2000;

/// Gives the positions of the subjects that are views at their source.
pub async fn look_up_views(
    inspector: &Inspector,
    service: &Service,
    subjects: &mut [Subject<'_>],
) -> Result<Vec<usize>> {
    let mut sources = BTreeMap::<_, (&Arc<Connection>, Vec<_>)>::new();
    for (position, subject) in subjects.iter().enumerate() {
        if let Ok(Definition::Table(table)) = &subject.raw_card().definition {
            sources.entry(&table.connection.name).or_insert((&table.connection, Vec::new())).1.push((position, table));
        }
    }
    let mut all_views = Vec::new();
    for (connection, tables) in sources.into_values() {
        let schema = Schema::read(connection, tables.iter().any(|(_, table)| table.schema.is_some())).await?;
        let is_view = |(_, table): &(usize, &Table)| {
            schema.position(table.schema.as_deref(), &table.name).is_some_and(|at| schema.tables[at].is_view)
        };
        let (views, tables): (Vec<_>, Vec<_>) = tables.into_iter().partition(is_view);
        // A view's first rows are seldom those of the table that it joins.
        let open = views.iter().flat_map(|&(at, _)| &subjects[at].fields).filter(|field| field.is_open());
        let wanted: BTreeSet<_> = open.flat_map(witnesses).flat_map(parts).collect();
        let wanted = Vec::from_iter(wanted.into_iter().map(literal));
        let mut steps = Vec::new();
        for &(at, _) in &tables {
            let card = subjects[at].raw_card();
            for (position, field) in subjects[at].fields.iter().enumerate() {
                let is_searched = field.kind(card).is_some() && !field.values.is_empty();
                for chunk in wanted.chunks(SEARCHED_VALUES).filter(|_| is_searched) {
                    let sql = lookup(card, field, chunk);
                    steps.push(async move { (at, position, inspector.rows(service, &sql).await) });
                }
            }
        }
        for (at, position, found) in run_all(steps, &|_, _| ()).await {
            subjects[at].fields[position].values.extend(found?.into_iter().flatten().flatten());
        }
        all_views.extend(views.into_iter().map(|(at, _)| at));
    }
    Ok(all_views)
}

fn lookup(card: &Card, field: &Field, literals: &[String]) -> String {
    let declared = card.column_index(&field.column.name).map_or(&field.column, |at| &card.columns[at]);
    let (column, card, list) = (quote_name(&declared.name), Inspector::name(card), literals.join(", "));
    format!(
        "SELECT DISTINCT v FROM (SELECT {column}::text AS v FROM {card} LIMIT {SEARCHED_ROWS}) t WHERE v IN ({list})"
    )
}

/// Finds each open column most of whose values are, or have a word that is, a value of one personal column.
pub fn find(subjects: &mut [Subject]) {
    let (mut originals, mut holders) = (Vec::new(), HashMap::<_, BTreeSet<_>>::new());
    for subject in subjects.iter() {
        let card = subject.sources.card;
        for (field, kind) in subject.fields.iter().filter_map(|field| Some((field, field.kind(card)?))) {
            for value in &field.values {
                holders.entry(value.to_lowercase()).or_default().insert(originals.len());
            }
            let pattern = field.masked_by.clone().filter(|pattern| !pattern.is_empty());
            originals.push((kind, format!("{}.{}", card.name, field.column.name), pattern, field.token));
        }
    }
    // What a query copies is known without its values.
    let stored = subjects.iter_mut().filter(|subject| subject.raw_card().kind != CardKind::Query);
    for field in stored.flat_map(|subject| &mut subject.fields).filter(|field| field.is_open()) {
        let (mut counts, asked) = (BTreeMap::<usize, usize>::new(), witnesses(field).count());
        for value in witnesses(field) {
            let found: BTreeSet<_> = parts(value).filter_map(|it| holders.get(&it.to_lowercase())).flatten().collect();
            found.into_iter().for_each(|&original| *counts.entry(original).or_default() += 1);
        }
        let best = counts.into_iter().rev().max_by_key(|&(_, count)| count).filter(|&(_, count)| 2 * count > asked);
        let Some((kind, name, pattern, token)) = best.map(|(original, _)| &originals[original]) else { continue };
        field.find(*kind, format!("as it has values of {name}"));
        pattern.iter().for_each(|pattern| field.share_pattern(pattern, *token));
    }
}

fn witnesses(field: &Field) -> impl Iterator<Item = &str> {
    field.values.iter().map(String::as_str).filter(|value| is_telling(value)).take(WITNESSES)
}

/// A view may put a first and a last name together.
fn parts(value: &str) -> impl Iterator<Item = &str> {
    std::iter::once(value).chain(value.split([' ', ',']).filter(|word| is_telling(word)))
}

/// Short codes and small numbers are alike in many columns by chance.
fn is_telling(value: &str) -> bool {
    value.chars().count() >= if value.contains(char::is_alphabetic) { 3 } else { 7 }
}

impl<'a> Subject<'a> {
    /// The card that has its values before any mask.
    pub fn raw_card(&self) -> &'a Card {
        unmasked(self.sources.model, self.sources.card)
    }
}

impl Field {
    /// `None` unless its whole values are personal.
    fn kind(&self, card: &Card) -> Option<Personal> {
        let masked = || {
            let values = Vec::from_iter(self.values.iter().map(String::as_str));
            let by_values = || Some(Personal::by_values(&values)?.0);
            Personal::by_name(&card.name, &self.column.name).or_else(by_values).unwrap_or(Personal::Named)
        };
        let kind = self.finding.as_ref().map(|finding| finding.kind).or_else(|| self.masked_by.is_some().then(masked));
        kind.filter(|&kind| kind != Personal::Embedded)
    }
}
