//! One view of both kinds of document, so that each way of reading them is written once.

use std::borrow::Cow;

use scrim_types::json::{Kind, Raw};
use scrim_types::{Jsonb, Result, Value};

use super::resolve_index;

pub(super) trait Document<'a>: Copy {
    fn kind(self) -> Kind;
    /// Empty unless it is an array.
    fn elements(self) -> Result<Vec<Self>>;
    /// Empty unless it is an object.
    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>>;
    /// As a value of its own type.
    fn to_value(self) -> Value;
    /// As SQL text.
    fn to_text(self) -> Result<Value>;
    /// As JSON text.
    fn to_json(self) -> String;

    fn field(self, key: &str) -> Result<Option<Self>>;
    fn element(self, index: i64) -> Result<Option<Self>>;
}

impl<'a> Document<'a> for Raw<'a> {
    fn kind(self) -> Kind {
        Raw::kind(self)
    }

    fn elements(self) -> Result<Vec<Self>> {
        Raw::elements(self)
    }

    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        self.check_escapes().and_then(|()| Raw::members(self))
    }

    fn to_value(self) -> Value {
        self.as_str().into()
    }

    fn to_text(self) -> Result<Value> {
        Raw::to_text(self).map(Value::from)
    }

    fn to_json(self) -> String {
        self.as_str().into()
    }

    fn field(self, key: &str) -> Result<Option<Self>> {
        Ok(Document::members(self)?.into_iter().rev().find(|(name, _)| name == key).map(|(_, value)| value))
    }

    fn element(self, index: i64) -> Result<Option<Self>> {
        self.check_escapes()?;
        let elements = self.elements()?;
        Ok(resolve_index(index, elements.len()).map(|index| elements[index]))
    }
}

impl<'a> Document<'a> for &'a Jsonb {
    fn kind(self) -> Kind {
        Jsonb::kind(self)
    }

    fn elements(self) -> Result<Vec<Self>> {
        Ok(if let Jsonb::Array(elements) = self { elements.iter().collect() } else { Vec::new() })
    }

    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        let Jsonb::Object(members) = self else { return Ok(Vec::new()) };
        Ok(members.iter().map(|(key, value)| (key.into(), value)).collect())
    }

    fn to_value(self) -> Value {
        self.clone().into()
    }

    fn to_text(self) -> Result<Value> {
        Ok(Jsonb::to_text(self).into())
    }

    fn to_json(self) -> String {
        self.to_string()
    }

    fn field(self, key: &str) -> Result<Option<Self>> {
        Ok(self.get(key))
    }

    /// PostgreSQL stores a lone scalar as an array of one, and it shows here.
    fn element(self, index: i64) -> Result<Option<Self>> {
        let elements = match self {
            Jsonb::Array(elements) => elements,
            Jsonb::Object(_) => &[][..],
            scalar => std::slice::from_ref(scalar),
        };
        Ok(resolve_index(index, elements.len()).map(|index| &elements[index]))
    }
}
