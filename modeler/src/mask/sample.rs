//! Judges a card's columns by their values.

use std::collections::HashSet;

use scrim_catalog::{Card, Service};
use scrim_planner::Inspector;
use scrim_sql::quote_name;
use scrim_types::{Result, Type};

use super::Field;
use super::personal::Personal;

/// The characters of each value that are looked at.
const SAMPLED_LENGTH: usize = 2000;
/// A longer value is no name or address, and is not kept.
const KEPT_BYTES: usize = 120;
/// How far into a card values are sought for a column that is empty in its first rows.
const SOUGHT_ROWS: u32 = 100_000;

/// `card` has the fields' raw values.
pub async fn judge(
    inspector: &Inspector,
    service: &Service,
    card: &Card,
    fields: &mut [Field],
    rows: u32,
) -> Result<()> {
    let columns = inspector.columns(service, card).await?;
    let with_text = |field: &Field| {
        let named = |name: &str| name.to_lowercase() == field.column.name.to_lowercase();
        let exact = columns.iter().find(|it| it.name == field.column.name);
        let column = exact.or_else(|| columns.iter().find(|it| named(&it.name)))?;
        // A card number is too long for any other integer.
        let may_be_personal = column.ty == Type::Int8
            || column.ty != Type::Uuid && scrim_planner::hop_type_of(&column.ty) == scrim_catalog::HopType::String;
        may_be_personal.then(|| format!("left({}::text, {SAMPLED_LENGTH})", quote_name(&column.name)))
    };
    let mut empty: Vec<_> = fields.iter_mut().filter_map(|field| Some((with_text(field)?, field))).collect();
    let mut is_first = true;
    while !empty.is_empty() {
        let (list, name) = (Vec::from_iter(empty.iter().map(|(text, _)| text.as_str())), Inspector::name(card));
        let from = match is_first {
            true => format!("(TABLE {name} LIMIT {rows}) t"),
            false => {
                format!("(TABLE {name} LIMIT {SOUGHT_ROWS}) t WHERE concat({}) <> '' LIMIT {rows}", list.join(", "))
            }
        };
        let sample = inspector.rows(service, &format!("SELECT {} FROM {from}", list.join(", "))).await?;
        let mut positions = 0..;
        empty.retain_mut(|(_, field)| {
            let at = positions.next().unwrap_or_default();
            let values: Vec<_> =
                sample.iter().filter_map(|row| row[at].as_deref()).filter(|it| !it.is_empty()).collect();
            field.learn(&values);
            values.is_empty()
        });
        if sample.len() < rows as usize {
            break;
        }
        is_first = false;
    }
    Ok(())
}

impl Field {
    fn learn(&mut self, values: &[&str]) {
        let values: Vec<_> = values.iter().map(|value| value.trim()).filter(|value| !value.is_empty()).collect();
        if let (true, Some((kind, count))) = (self.is_open(), Personal::by_values(&values)) {
            self.find(kind, format!("by {count} of {} sampled values", values.len()));
        }
        let mut seen = HashSet::new();
        let kept = values.into_iter().filter(|value| value.len() <= KEPT_BYTES && seen.insert(*value));
        self.values.extend(kept.map(str::to_owned));
    }
}
