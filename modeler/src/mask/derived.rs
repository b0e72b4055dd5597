//! Columns that a source makes from personal ones: in its views, and as generated columns.

use std::collections::{HashMap, HashSet};

use scrim_sources::QualifiedName;

use super::personal::{Personal, Token};
use super::source::Databases;
use super::{Field, Mask, Subject, by_name};

/// A column at its source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stored {
    connection: String,
    table: QualifiedName,
    /// In lower case.
    column: String,
}

/// Notes where each field is stored, and what it is made from there.
pub fn trace(subjects: &mut [Subject], databases: &Databases) {
    for subject in subjects.iter_mut() {
        let Ok(Some((database, table))) = databases.table(subject.raw_card()) else { continue };
        let stored = |table, column| Stored { connection: database.name.clone(), table, column };
        for field in &mut subject.fields {
            let (name, column) = (table.qualified_name(), field.column.name.to_lowercase());
            for ingredient in database.derivations.ingredients(&name, &column) {
                let list = if ingredient.is_copy { &mut field.copy_of } else { &mut field.computed_from };
                list.push(stored(ingredient.table, ingredient.column));
            }
            field.stored = Some(stored(name, column));
        }
        note_generated_under_policy(&mut subject.fields);
    }
    let seen = subjects.iter().filter(|subject| subject.failure.is_none()).flat_map(|subject| &subject.fields);
    let judged: HashSet<_> = seen.filter_map(|field| field.stored.clone()).collect();
    for field in subjects.iter_mut().flat_map(|subject| &mut subject.fields) {
        let mut inputs = field.copy_of.iter().chain(&field.computed_from).peekable();
        field.is_traced = inputs.peek().is_some() && inputs.all(|input| judged.contains(input));
    }
}

/// A policy's mask also withholds the columns that the same table generates from it.
fn note_generated_under_policy(fields: &mut [Field]) {
    let masked = fields.iter().filter(|field| matches!(field.mask, Some(Mask::Policy)));
    let masked: HashSet<_> = masked.filter_map(|field| field.stored.clone()).collect();
    for field in fields.iter_mut().filter(|field| field.mask.is_none()) {
        if field.computed_from.iter().any(|input| masked.contains(input)) {
            (field.mask, field.finding) = (Some(Mask::Policy), None);
        }
    }
}

/// A column that no card serves is judged by its name.
pub fn find(subjects: &mut [Subject]) {
    let mut judged = HashMap::<_, Option<Personal>>::new();
    for subject in subjects.iter() {
        for (field, stored) in subject.fields.iter().filter_map(|field| Some((field, field.stored.clone()?))) {
            let kind = judged.entry(stored).or_default();
            *kind = kind.or(field.kind(subject.sources.card));
        }
    }
    let personal = |stored: &Stored| {
        let by_name = || by_name::guess(&stored.table.name, &stored.column).map(|guess| guess.kind);
        let kind = judged.get(stored).copied().unwrap_or_else(by_name)?;
        Some((kind, format!("as the source makes it from {}.{}", stored.table.name, stored.column)))
    };
    for field in subjects.iter_mut().flat_map(|subject| &mut subject.fields).filter(|field| field.is_open()) {
        if let Some((kind, reason)) = field.computed_from.iter().filter_map(personal).min() {
            // Such a number, an age or a length, has few values, and a token would not hide them.
            field.token = if field.token == Token::Number { Token::None } else { field.token };
            field.find(kind, reason);
        } else if let Some((kind, reason)) = field.copy_of.iter().filter_map(personal).min() {
            field.find(kind, reason);
        }
    }
}
