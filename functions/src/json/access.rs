//! Taking documents apart.

use scrim_types::json::{Kind, Raw};
use scrim_types::{Array, Jsonb, Result, Type, Value};

use super::document::Document;
use super::{parse_index, unsuitable};
use crate::Call;
use crate::call::{Rows, rows};
use crate::kernel::Variadic;
use crate::table::Table;

/// Declares the entries for one type. Where an entry has a `text` twin, the declared result says which is wanted.
macro_rules! readers {
    ($t:ident, $json:literal, $doc:ty) => {
        $t.scalar(concat!("->(T, text) T; ->>(T, text) text for ", $json), |doc: $doc, key: &str, call: &Call| {
            found(doc.field(key)?, call)
        });
        $t.scalar(concat!("->(T, int4) T; ->>(T, int4) text for ", $json), |doc: $doc, index: i64, call: &Call| {
            found(doc.element(index)?, call)
        });
        $t.scalar(concat!("#>(T, _text) T; #>>(T, _text) text for ", $json), |doc: $doc, path: &Array, call: &Call| {
            found(follow(doc, path.elements())?, call)
        });
        $t.scalar(
            concat!($json, "_extract_path(T, ...text) T;", $json, "_extract_path_text(T, ...text) text for ", $json),
            |doc: $doc, path: Variadic, call: &Call| found(follow(doc, path.values)?, call),
        );
        $t.scalar(concat!($json, "_typeof(T) text for ", $json), |doc: $doc| doc.kind().name()).leakproof();
        $t.scalar(concat!($json, "_array_length(T) int4 for ", $json), |doc: $doc, call: &Call| {
            Ok(expect(doc, Kind::Array, call)?.elements()?.len())
        });
        $t.set(
            concat!($json, "_array_elements(T) value:T;", $json, "_array_elements_text(T) value:text for ", $json),
            |doc: $doc, call: &Call| elements(doc, call),
        );
        $t.set(concat!($json, "_object_keys(T) text for ", $json), |doc: $doc, call: &Call| {
            rows(
                expect(doc, Kind::Object, call)?
                    .members()?
                    .into_iter()
                    .map(|(key, _)| key.into_owned())
                    .collect::<Vec<_>>(),
            )
        });
        $t.set(
            concat!($json, "_each(T) (key:text, value:T);", $json, "_each_text(T) (key:text, value:text) for ", $json),
            |doc: $doc, call: &Call| members(doc, call),
        );
    };
}

pub(super) fn declare(t: &mut Table) {
    readers!(t, "json", Raw);
    readers!(t, "jsonb", &Jsonb);
    t.scalar("jsonb_pretty(jsonb) text", |doc: &Jsonb| doc.pretty());
}

fn convert<'a>(doc: impl Document<'a>, to: &Type) -> Result<Value> {
    if *to == Type::Text { doc.to_text() } else { Ok(doc.to_value()) }
}

fn found<'a>(doc: Option<impl Document<'a>>, call: &Call) -> Result<Value> {
    doc.map_or(Ok(Value::Null), |doc| convert(doc, &call.returns))
}

pub(super) fn expect<'a, D: Document<'a>>(doc: D, kind: Kind, call: &Call) -> Result<D> {
    let found = match doc.kind() {
        same if same == kind => return Ok(doc),
        Kind::Array => "an array",
        Kind::Object => "an object",
        _ => "a scalar",
    };
    Err(unsuitable(format_args!("cannot call {} on {found}", call.function.name)))
}

fn follow<'a, D: Document<'a>>(mut doc: D, path: &[Value]) -> Result<Option<D>> {
    for step in path {
        let next = match (doc.kind(), step.as_text()) {
            (Kind::Object, Some(key)) => doc.field(key)?,
            (Kind::Array, Some(step)) if let Some(index) = parse_index(step) => doc.element(index)?,
            _ => None,
        };
        let Some(next) = next else { return Ok(None) };
        doc = next;
    }
    Ok(Some(doc))
}

fn elements<'a>(doc: impl Document<'a>, call: &Call) -> Result<Rows> {
    let elements = expect(doc, Kind::Array, call)?.elements()?.into_iter();
    rows(elements.map(|element| convert(element, &call.returns)).collect::<Result<Vec<_>>>()?)
}

fn members<'a>(doc: impl Document<'a>, call: &Call) -> Result<Rows> {
    let Type::Record(fields) = &call.returns else { return Err(crate::kernel::wrong_type()) };
    let members = expect(doc, Kind::Object, call)?.members()?.into_iter();
    let records =
        members.map(|(key, value)| Ok(Value::Record(vec![key.into_owned().into(), convert(value, &fields[1].ty)?])));
    rows(records.collect::<Result<Vec<_>>>()?)
}
