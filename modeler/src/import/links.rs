//! Foreign keys, as relationships.

use std::collections::{BTreeSet, HashMap, HashSet};

use scrim_catalog::{Card, CardId, CardKind, Definition, Model, Multiplicity, RelationshipEnd, key_names};
use scrim_sources::{ForeignKey, Schema};

use super::Entry;
use crate::document::{Node, is_xml_character};
use crate::names::Taken;
use crate::{Proposal, hsm, unmasked};

/// A foreign key between two tables that have cards.
pub struct Link {
    name: String,
    /// Positions among the entries.
    pub child: usize,
    pub parent: usize,
    columns: Vec<String>,
    parent_columns: Vec<String>,
}

/// Two cards and their paired columns in lower case, in an order that does not depend on which is the child.
type Identity = BTreeSet<[(CardId, String); 2]>;

pub fn find(entries: &[Entry], schema: &Schema) -> Vec<Link> {
    // SQLite lets a foreign key spell names in any case.
    let spelt = |entry: &Entry, names: &[String]| -> Option<Vec<String>> {
        let find =
            |is_it: &dyn Fn(&str) -> bool| entry.columns.iter().find(|it| is_it(&it.name)).map(|it| it.name.clone());
        names
            .iter()
            .map(|name| find(&|own| own == name).or_else(|| find(&|own| own.eq_ignore_ascii_case(name))))
            .collect()
    };
    let link = |child: usize, key: &ForeignKey| {
        let parent = schema.position(Some(&key.parent_schema), &key.parent_table)?;
        let (own, other) = (&entries[child], &entries[parent]);
        let columns = spelt(own, &key.columns)?;
        let parent_columns =
            if key.parent_columns.is_empty() { key_names(&other.columns) } else { spelt(other, &key.parent_columns)? };
        let name = match key.name.as_str() {
            name if !name.is_empty() && name.chars().all(is_xml_character) => name.to_owned(),
            _ => format!("fk_{}_{}", own.table.name, other.table.name),
        };
        let is_sound = own.has_card() && other.has_card() && columns.len() == parent_columns.len();
        is_sound.then_some(Link { name, child, parent, columns, parent_columns })
    };
    let keys = entries
        .iter()
        .enumerate()
        .flat_map(|(child, entry)| entry.table.foreign_keys.iter().map(move |key| (child, key)));
    keys.filter_map(|(child, key)| link(child, key)).collect()
}

/// Adds those that are new, and gives what the baseline is to hold for each entry.
pub fn add(
    root: &mut Node,
    entries: &[Entry],
    links: &[Link],
    model: Option<&Model>,
    all: bool,
    proposal: &mut Proposal,
) -> Vec<BTreeSet<String>> {
    let known = model.map(Known::new).unwrap_or_default();
    let mut taken: Taken = root.items("relationships", "relationship").map(|node| node.text_of("name")).collect();
    let mut signatures = vec![BTreeSet::new(); entries.len()];
    for link in links {
        let (child, parent) = (&entries[link.child], &entries[link.parent]);
        let signature =
            format!("({}) -> {} ({})", link.columns.join(", "), parent.table.name, link.parent_columns.join(", "));
        let signature =
            if parent.table.is_default { signature } else { format!("{signature} in {}", parent.table.schema) };
        let has_new_end = child.new_card.is_some() || parent.new_card.is_some();
        let was_seen = child.seen.is_some_and(|seen| seen.foreign_keys.contains(&signature));
        let is_wanted = has_new_end || child.is_asked_for && (all || !was_seen) && !known.has(child, parent, link);
        if !signatures[link.child].insert(signature) || !is_wanted {
            continue;
        }
        let is_optional = child.table.columns.iter().any(|it| !it.not_null && link.columns.contains(&it.name));
        let key = key_names(&child.columns);
        let is_unique = !key.is_empty() && key.iter().all(|name| link.columns.contains(name));
        let ends = [
            known.end(
                root,
                child,
                &link.columns,
                if is_unique { Multiplicity::ZeroOrOne } else { Multiplicity::ZeroOrMany },
            ),
            known.end(
                root,
                parent,
                &link.parent_columns,
                if is_optional { Multiplicity::ZeroOrOne } else { Multiplicity::One },
            ),
        ];
        let [Some(child), Some(parent)] = ends else {
            proposal.notes.push(format!("foreign key {} is not imported: a card leaves out its column", link.name));
            continue;
        };
        let name = taken.claim(&link.name);
        proposal.changes.push(format!("+ relationship {name}, from {} to {}", child.card, parent.card));
        root.entry("relationships").children.push(hsm::relationship(&name, &child, &parent));
    }
    for (entry, now) in entries.iter().zip(&signatures).filter(|(entry, _)| entry.is_asked_for && entry.has_card()) {
        let gone = entry.seen.iter().flat_map(|seen| seen.foreign_keys.difference(now));
        let note = |key| format!("{}: its foreign key {key} is gone, and any relationship is kept", entry.table.name);
        proposal.notes.extend(gone.map(note));
    }
    signatures
}

/// The model's relationships, as they lie between tables.
#[derive(Default)]
struct Known<'a> {
    relationships: HashSet<Identity>,
    /// The masking card that clients see in place of a hidden table card.
    faces: HashMap<CardId, &'a Card>,
}

impl<'a> Known<'a> {
    fn new(model: &'a Model) -> Self {
        let end = |end: &'a RelationshipEnd| (unmasked(model, model.card(end.card)).id, &end.columns[..]);
        let masks = model.cards().iter().filter(|it| !it.hidden && matches!(it.definition, Ok(Definition::Masking(_))));
        let faces = masks.map(|card| (unmasked(model, card), card)).filter(|(table, _)| table.hidden);
        Self {
            relationships: model.relationships().iter().map(|it| identity(end(&it.child), end(&it.parent))).collect(),
            faces: faces.map(|(table, card)| (table.id, card)).collect(),
        }
    }

    fn has(&self, child: &Entry, parent: &Entry, link: &Link) -> bool {
        let mut pairs = child.cards.iter().flat_map(|own| parent.cards.iter().map(move |other| (own.id, other.id)));
        pairs.any(|(own, other)| {
            self.relationships.contains(&identity((own, &link.columns), (other, &link.parent_columns)))
        })
    }

    /// `None` if the card, as it is being written, lacks one of the columns.
    fn end<'e>(
        &'e self,
        root: &Node,
        entry: &'e Entry,
        columns: &'e [String],
        multiplicity: Multiplicity,
    ) -> Option<hsm::End<'e>> {
        if let Some(card) = &entry.new_card {
            return Some(hsm::End { kind: CardKind::Table, card, columns, multiplicity });
        }
        let table = *entry.cards.first()?;
        let node = root.items("tables", "table").find(|node| node.text_of("name") == table.name)?;
        let has = |name: &String| {
            node.items("columns", "column").any(|it| it.text_of("name").to_lowercase() == name.to_lowercase())
        };
        let face =
            self.faces.get(&table.id).filter(|face| columns.iter().all(|name| face.column_index(name).is_some()));
        let card = face.copied().unwrap_or(table);
        columns.iter().all(has).then_some(hsm::End { kind: card.kind, card: &card.name, columns, multiplicity })
    }
}

fn identity((own, columns): (CardId, &[String]), (other, theirs): (CardId, &[String])) -> Identity {
    let pair = |(column, their): (&String, &String)| {
        let mut pair = [(own, column.to_lowercase()), (other, their.to_lowercase())];
        pair.sort();
        pair
    };
    columns.iter().zip(theirs).map(pair).collect()
}
