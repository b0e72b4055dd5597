//! Finds masked columns that a client can read raw through another card, in any service.
//!
//! Columns are traced to where their values start. The trace ends at a Free SQL or pipeline card, whose insides
//! only the planner understands, so silence here proves nothing about those.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::{Card, CardId, Definition, Fault, JsonField, Model, Problem, Service};

const MAX_NAMED_CARDS: usize = 5;

/// The column that a value starts in. Names are lower-cased, to err towards a warning.
#[derive(PartialEq, Eq, Hash)]
enum Origin<'a> {
    Table { connection: &'a str, table: String, column: String },
    Card { model: &'a Path, card: CardId, column: String },
}

/// Where in that column it starts, since a value may be only a part of it.
#[derive(Default)]
struct Part<'a> {
    schema: Option<&'a str>,
    /// The JsonPaths applied to the column, in order.
    paths: Vec<&'a str>,
}

impl Part<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        let contains = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.schema.zip(other.schema).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
            && self.paths.iter().zip(&other.paths).all(|(a, b)| contains(a, b) || contains(b, a))
    }
}

pub(crate) fn bypassed_masks(services: &[Service]) -> Vec<Problem> {
    let models = || services.iter().filter_map(|service| Some((service, &**service.model.as_ref().ok()?)));
    let masks: Vec<_> = models().flat_map(|(_, model)| masked_columns(model)).collect();
    if masks.is_empty() {
        return Vec::new();
    }
    let mut readable: HashMap<Origin, Vec<(Part, &Service, &Card)>> = HashMap::new();
    for (service, model) in models() {
        for card in model.cards().iter().filter(|card| model.client_names().reaches(card)) {
            for (origin, part) in card.columns.iter().filter_map(|column| trace(model, card, &column.name)) {
                readable.entry(origin).or_default().push((part, service, card));
            }
        }
    }
    let mut problems = Vec::new();
    for (model, card, index, parent) in masks {
        let column = &card.columns[index];
        let Some((origin, part)) = trace(model, parent, &column.name) else { continue };
        let readers = readable.get(&origin).into_iter().flatten().filter(|(other, ..)| part.overlaps(other));
        let mut names: BTreeSet<_> = readers.map(|(_, service, card)| (&service.name, &card.name)).collect();
        // A Free SQL card declares no columns, so none of its own are among the readable ones.
        if let Origin::Card { card: start, .. } = origin
            && let start = model.card(start)
            && start.columns.is_empty()
            && model.client_names().reaches(start)
        {
            let publishers = models().filter(|(_, published)| published.file() == model.file());
            names.extend(publishers.map(|(service, _)| (&service.name, &start.name)));
        }
        if names.is_empty() {
            continue;
        }
        let mut list: Vec<_> = names.iter().take(MAX_NAMED_CARDS).map(|(s, card)| format!("{s:?}.{card:?}")).collect();
        if names.len() > MAX_NAMED_CARDS {
            list.push(format!("{} more", names.len() - MAX_NAMED_CARDS));
        }
        let fault =
            Fault::warning(format!("masked column {:?} can be read raw through {}", column.name, list.join(", ")));
        problems.push(card.problem(fault.at(column.line).remedy("hide those cards, or leave the column out of them")));
    }
    problems
}

/// Each masked column as its card, its position there and the card's parent.
fn masked_columns(model: &Model) -> impl Iterator<Item = (&Model, &Card, usize, &Card)> {
    let masking_cards = model.cards().iter().filter_map(|card| match &card.definition {
        Ok(Definition::Masking(masking)) => Some((card, masking)),
        _ => None,
    });
    masking_cards.flat_map(move |(card, masking)| {
        let masked = masking.patterns.iter().enumerate().filter(|(_, pattern)| pattern.is_some());
        masked.map(move |(index, _)| (model, card, index, model.card(masking.parent)))
    })
}

/// `None` where the value is masked on its way, or the card is broken. Sound cards form no cycle, so this ends.
fn trace<'a>(model: &'a Model, mut card: &'a Card, mut column: &'a str) -> Option<(Origin<'a>, Part<'a>)> {
    let mut part = Part::default();
    loop {
        let parent = match card.definition.as_ref().ok()? {
            Definition::Table(table) => {
                part.schema = table.schema.as_deref();
                let (connection, table) = (&table.connection.name, table.name.to_lowercase());
                return Some((Origin::Table { connection, table, column: column.to_lowercase() }, part));
            }
            Definition::File(_) | Definition::FreeSql(_) | Definition::Pipeline(_) => {
                return Some((
                    Origin::Card { model: model.file(), card: card.id, column: column.to_lowercase() },
                    part,
                ));
            }
            Definition::Visual(query) => {
                let selected = &query.select[card.column_index(column)?];
                column = &selected.column;
                query.tables[selected.table].card
            }
            Definition::Json(json) => {
                column = match &json.fields[card.column_index(column)?] {
                    JsonField::PassThrough { parent_column } => parent_column,
                    JsonField::Extracted { path, .. } => {
                        part.paths.insert(0, path);
                        &json.document_column
                    }
                };
                json.parent
            }
            Definition::Masking(masking) if masking.patterns[card.column_index(column)?].is_some() => return None,
            Definition::Masking(masking) => masking.parent,
        };
        card = model.card(parent);
    }
}
