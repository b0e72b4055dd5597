//! Compares each card with the feed that it was published as.

use super::{Feeds, read_column};
use crate::files::Files;
use crate::metadata::Metadata;
use crate::model::same_name;
use crate::{Card, Column, Conversion, Definition, Fault, HopType, Model, Problem};

const REPUBLISH: &str = "publish the card to the catalog in Hop";

pub(crate) fn check_feeds(model: &Model, metadata: &Metadata, files: &mut Files) -> Vec<Problem> {
    if model.configuration().catalog_connection.trim().is_empty() {
        return Vec::new();
    }
    let feeds = match Feeds::open(model.configuration(), metadata, files) {
        Ok(feeds) => feeds,
        Err(fault) => return vec![Fault::warning(format!("its feeds are not checked: {fault}")).in_file(model.file())],
    };
    // A file table's record is its source, which Hop does not publish.
    let is_publishable =
        |card: &&Card| !card.columns.is_empty() && !matches!(card.definition, Err(_) | Ok(Definition::File(_)));
    let check = |card: &Card| {
        let published = feeds.read(&card.feed_name, files, |record| {
            record.object("dvSource")?.objects("fields")?.into_iter().map(read_column).collect::<Result<Vec<_>, _>>()
        });
        let feed = &card.feed_name;
        let fault = match published.map(|fields| fields.map(|fields| differences(&layout(card), &fields))) {
            Ok(Some(differences)) if differences.is_empty() => return None,
            Ok(Some(differences)) => Fault::error(format!("feed {feed:?} is stale: {}", differences.join("; "))),
            Ok(None) => Fault::warning(format!("feed {feed:?} is not published")),
            Err(fault) => Fault::warning(format!("feed {feed:?} cannot be read: {fault}")),
        };
        Some(card.problem(fault.remedy(REPUBLISH)))
    };
    model.cards().iter().filter(is_publishable).filter_map(check).collect()
}

/// The card's columns with its type mappings applied.
fn layout(card: &Card) -> Vec<Column> {
    let mapped = |column: &Column| {
        let effective = card.type_mappings.effective(column, Conversion::default());
        Column {
            name: effective.rename.unwrap_or_else(|| column.name.clone()),
            hop_type: effective.hop_type.unwrap_or(column.hop_type),
            length: effective.length,
            precision: effective.precision,
            ..column.clone()
        }
    };
    card.columns.iter().map(mapped).collect()
}

fn differences(own: &[Column], published: &[Column]) -> Vec<String> {
    let find = |columns: &[Column], name: &str| columns.iter().position(|it| same_name(it.name.trim(), name.trim()));
    let mut found = Vec::new();
    for column in own {
        let name = &column.name;
        match find(published, name).map(|position| &published[position]) {
            None => found.push(format!("{name:?} is only on the card")),
            Some(other) if !has_type_of(column, other) => found.push(format!("{name:?} has another type or size")),
            Some(_) => {}
        }
    }
    let removed = published.iter().filter(|column| find(own, &column.name).is_none());
    found.extend(removed.map(|column| format!("{:?} is only in the feed", column.name)));
    if key(own) != key(published) {
        found.push("the primary key differs".into());
    }
    found
}

fn key(columns: &[Column]) -> Vec<String> {
    let mut key: Vec<_> = columns.iter().filter(|column| column.key_position.is_some()).collect();
    key.sort_by_key(|column| column.key_position);
    key.iter().map(|column| column.name.trim().to_lowercase()).collect()
}

/// Drivers report the sizes of numbers in several ways, which are all taken as one.
fn has_type_of(a: &Column, b: &Column) -> bool {
    use HopType::{BigNumber, Date, Integer, Number, String, Timestamp};
    let scale = a.precision.unwrap_or(0);
    let has_same_scale = scale == b.precision.unwrap_or(0);
    let band = |column: &Column| column.length.map(|digits| [5, 10].partition_point(|&most| most < digits));
    match (a.hop_type, b.hop_type) {
        (HopType::None, _) | (_, HopType::None) | (Date | Timestamp, Date | Timestamp) => true,
        (Integer, Integer) => has_same_scale && band(a) == band(b),
        (Number | BigNumber, Number | BigNumber) => {
            has_same_scale
                && (a.length == b.length || a.length.zip(b.length).is_some_and(|(a, b)| a.abs_diff(b) == scale))
        }
        (String, String) => a.length == b.length,
        (a, b) => a == b,
    }
}
