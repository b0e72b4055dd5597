//! Objects as rows, whose columns are the fields of the call's result type.

use scrim_types::json::{Kind, Raw};
use scrim_types::{Array, Context, Dimension, Field, Jsonb, Result, Type, Value};

use super::access::expect;
use super::document::Document;
use crate::Call;
use crate::call::{Rows, rows};
use crate::table::Table;

macro_rules! converters {
    ($t:ident, $json:literal, $doc:ty) => {
        $t.scalar(concat!($json, "_to_record(T) record for ", $json), |doc: $doc, call: &Call, context: &Context| {
            Target { call, context }.record(&Value::Null, doc, &call.returns)
        })
        .local();
        $t.set(concat!($json, "_to_recordset(T) record for ", $json), |doc: $doc, call: &Call, context: &Context| {
            Target { call, context }.records(&Value::Null, doc)
        })
        .local();
        $t.scalar(
            concat!($json, "_populate_record(anyelement, T) anyelement for ", $json),
            |base: &Value, doc: Option<$doc>, call: &Call, context: &Context| {
                doc.map_or(Ok(base.clone()), |doc| Target { call, context }.record(base, doc, &call.returns))
            },
        )
        .takes_nulls()
        .local();
        $t.set(
            concat!($json, "_populate_recordset(anyelement, T) anyelement for ", $json),
            |base: &Value, doc: $doc, call: &Call, context: &Context| Target { call, context }.records(base, doc),
        )
        .takes_nulls()
        .local();
    };
}

pub(super) fn declare(t: &mut Table) {
    converters!(t, "json", Raw);
    converters!(t, "jsonb", &Jsonb);
}

struct Target<'a> {
    call: &'a Call,
    context: &'a Context,
}

fn fields(ty: &Type) -> Result<&[Field]> {
    match ty {
        Type::Record(fields) if !fields.is_empty() => Ok(fields),
        Type::Record(_) => bail!(FEATURE_NOT_SUPPORTED, "could not determine the row type of the result"),
        _ => bail!(DATATYPE_MISMATCH, "first argument must be a row type"),
    }
}

impl Target<'_> {
    fn records<'a>(&self, base: &Value, doc: impl Document<'a>) -> Result<Rows> {
        let objects = expect(doc, Kind::Array, self.call)?.elements()?.into_iter();
        rows(objects.map(|object| self.record(base, object, &self.call.returns)).collect::<Result<Vec<_>>>()?)
    }

    /// A field that the object lacks keeps its value in `base`.
    fn record<'a>(&self, base: &Value, doc: impl Document<'a>, ty: &Type) -> Result<Value> {
        let (fields, members) = (fields(ty)?, expect(doc, Kind::Object, self.call)?.members()?);
        let values = fields.iter().enumerate().map(|(index, field)| {
            let old = if let Value::Record(values) = base { values.get(index) } else { None }.unwrap_or(&Value::Null);
            match members.iter().rev().find(|(key, _)| *key == field.name) {
                Some((_, member)) => self.value(old, *member, &field.ty),
                None => Ok(old.clone()),
            }
        });
        values.collect::<Result<_>>().map(Value::Record)
    }

    fn value<'a>(&self, base: &Value, doc: impl Document<'a>, ty: &Type) -> Result<Value> {
        match (ty, doc.kind()) {
            (_, Kind::Null) => Ok(Value::Null),
            (Type::Json | Type::Jsonb, _) => ty.parse(&doc.to_json(), -1, self.context),
            (Type::Array(element), kind) if kind != Kind::String => self.array(doc, element).map(Value::from),
            (Type::Record(_), kind) if kind != Kind::String => self.record(base, doc, ty),
            _ => ty.parse(doc.to_text()?.as_text().unwrap_or_default(), -1, self.context),
        }
    }

    /// The first element at each level decides whether there is another dimension.
    fn array<'a, D: Document<'a>>(&self, doc: D, element: &Type) -> Result<Array> {
        let (mut level, mut dimensions) = (vec![doc], Vec::new());
        while dimensions.is_empty() || level.first().is_some_and(|first| first.kind() == Kind::Array) {
            let lists = level.iter().map(|list| list.elements()).collect::<Result<Vec<_>>>()?;
            if level.iter().any(|list| list.kind() != Kind::Array)
                || lists.iter().any(|list| list.len() != lists[0].len())
            {
                bail!(INVALID_TEXT_REPRESENTATION, "expected a JSON array whose sub-arrays have matching dimensions");
            }
            dimensions.push(Dimension { lower: 1, length: lists[0].len() });
            level = lists.concat();
        }
        Array::new(
            dimensions,
            level.into_iter().map(|item| self.value(&Value::Null, item, element)).collect::<Result<_>>()?,
        )
    }
}
