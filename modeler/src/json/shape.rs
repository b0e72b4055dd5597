//! What many documents have in common: their keys, and the types of the values under each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use scrim_catalog::{Conversion, HopType};
use scrim_formats::{Converter, Format};
use serde_json::Value;

use crate::names::literal;

/// What is nested deeper stays JSON text.
const MAX_DEPTH: usize = 12;
/// An object with more keys than this is taken for a map, whose keys are data.
const MAX_KEYS: usize = 200;
const MAX_KEY_BYTES: usize = 64;

/// Each with the text that it reads whole. Java's masks ignore what follows their end, such as a time zone.
const MOMENTS: [(HopType, &str, &str); 7] = [
    (HopType::Date, "yyyy-MM-dd", ""),
    (HopType::Timestamp, "yyyy-MM-dd HH:mm:ss", r" \d\d:\d\d:\d\d(\.\d{1,6})?"),
    (HopType::Timestamp, "yyyy-MM-dd'T'HH:mm:ss", r"T\d\d:\d\d:\d\d"),
    (HopType::Timestamp, "yyyy-MM-dd'T'HH:mm:ss.SSSSSS", r"T\d\d:\d\d:\d\d\.\d{1,6}"),
    (HopType::Timestamp, "yyyy-MM-dd'T'HH:mm:ssXXX", r"T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)"),
    (HopType::Timestamp, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", r"T\d\d:\d\d:\d\d\.\d{3}(Z|[+-]\d\d:\d\d)"),
    (HopType::Timestamp, "yyyy-MM-dd'T'HH:mm:ssXX", r"T\d\d:\d\d:\d\d[+-]\d{4}"),
];

static MOMENT_READERS: LazyLock<Vec<(Regex, Converter)>> = LazyLock::new(|| {
    let reader = |(hop_type, mask, time): (HopType, &str, &str)| {
        let conversion = Conversion { mask: Some(mask.to_owned()), ..Conversion::default() };
        let converter = Converter::new(HopType::String, hop_type, &Format { conversion, ..Format::default() });
        (Regex::new(&format!(r"^\d{{4}}-\d\d-\d\d{time}$")).expect("a valid pattern"), converter.expect("a valid mask"))
    };
    MOMENTS.map(reader).into()
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Boolean,
    Number,
    /// A position in [`MOMENTS`].
    Moment(usize),
    Text,
    Object,
    Array,
}

#[derive(Default)]
pub struct Shape {
    kinds: BTreeSet<Kind>,
    members: BTreeMap<String, Shape>,
    element: Option<Box<Shape>>,
}

pub enum Form<'a> {
    Object(&'a BTreeMap<String, Shape>),
    Array(&'a Shape),
    /// One column takes it, if only as JSON text.
    Scalar,
}

impl Shape {
    pub fn learn(&mut self, value: &Value, depth: usize) {
        let kind = match value {
            Value::Null => return,
            Value::Bool(_) => Kind::Boolean,
            Value::Number(_) => Kind::Number,
            Value::String(text) => {
                let reads =
                    |(shape, converter): &(Regex, Converter)| shape.is_match(text) && converter.read(text).is_some();
                let could_be = text.get(4..5) == Some("-") && !self.kinds.contains(&Kind::Text);
                could_be.then(|| MOMENT_READERS.iter().position(reads)).flatten().map_or(Kind::Text, Kind::Moment)
            }
            Value::Array(items) if depth < MAX_DEPTH => {
                let element = self.element.get_or_insert_default();
                items.iter().for_each(|item| element.learn(item, depth + 1));
                Kind::Array
            }
            Value::Object(members) if depth < MAX_DEPTH && self.members.len() <= MAX_KEYS => {
                members
                    .iter()
                    .for_each(|(key, member)| self.members.entry(key.clone()).or_default().learn(member, depth + 1));
                Kind::Object
            }
            _ => Kind::Text,
        };
        self.kinds.insert(kind);
    }

    pub fn form(&self) -> Form<'_> {
        let is_record = (1..=MAX_KEYS).contains(&self.members.len()) && self.members.keys().all(|key| is_name(key));
        match (self.kinds.first(), self.kinds.len(), &self.element) {
            (Some(Kind::Object), 1, _) if is_record => Form::Object(&self.members),
            (Some(Kind::Array), 1, Some(element)) if !element.kinds.is_empty() => Form::Array(element),
            _ => Form::Scalar,
        }
    }

    /// With its mask.
    pub fn hop_type(&self) -> (HopType, &'static str) {
        match Vec::from_iter(self.kinds.iter().copied())[..] {
            [Kind::Boolean] => (HopType::Boolean, ""),
            // JSON has one type of number. An Integer would cut a later fraction, and a Number would round.
            [Kind::Number] => (HopType::BigNumber, ""),
            [Kind::Moment(position)] => (MOMENTS[position].0, MOMENTS[position].1),
            _ => (HopType::String, ""),
        }
    }
}

/// Whether a key names a field, and can be written in a path. An address or an id is a value, and is not printed.
fn is_name(key: &str) -> bool {
    let is_data = key.trim_start_matches('@').contains('@') || key.chars().filter(char::is_ascii_digit).count() > 4;
    let is_writable = literal(key).as_deref() == Some(key) && !key.contains(['*', '\n', '\r']);
    key.len() <= MAX_KEY_BYTES && key.contains(char::is_alphabetic) && !is_data && is_writable
}
