//! Types that only a source knows. A value is held as the text that the source prints for it.

use super::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpaqueType {
    pub schema: String,
    pub name: String,
}

const ONE_SPELLING: [&str; 19] = [
    "inet",
    "cidr",
    "macaddr",
    "macaddr8",
    "money",
    "bit",
    "varbit",
    "int4range",
    "int8range",
    "daterange",
    "tsrange",
    "tstzrange",
    "int4multirange",
    "int8multirange",
    "datemultirange",
    "tsmultirange",
    "tstzmultirange",
    "tsvector",
    "pg_lsn",
];

impl OpaqueType {
    fn is_built_in(&self, names: &[&str]) -> bool {
        self.schema == "pg_catalog" && names.contains(&self.name.as_str())
    }

    /// Whether two values are equal exactly if the source prints them alike.
    pub fn has_one_spelling(&self) -> bool {
        self.is_built_in(&ONE_SPELLING)
    }

    /// What a cast to `text` gives. That of an address always has its mask.
    pub fn as_text(&self, printed: String) -> String {
        match self.is_built_in(&["inet"]) && !printed.contains('/') {
            true if printed.contains(':') => printed + "/128",
            true => printed + "/32",
            false => printed,
        }
    }
}

impl Type {
    pub fn is_opaque(&self) -> bool {
        matches!(self, Type::Opaque(_))
    }

    /// The opaque types that this is, or is made of.
    pub fn opaque_parts(&self) -> Vec<&OpaqueType> {
        match self {
            Type::Opaque(it) => vec![it],
            Type::Array(element) => element.opaque_parts(),
            Type::Record(fields) => fields.iter().flat_map(|field| field.ty.opaque_parts()).collect(),
            _ => Vec::new(),
        }
    }

    /// The type that clients are told of, and that a copy of the values has.
    pub fn served(&self) -> Type {
        match self {
            Type::Opaque(_) => Type::Text,
            Type::Array(element) => element.served().array_of(),
            other => other.clone(),
        }
    }
}
