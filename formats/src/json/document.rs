//! A JSON document whose objects and arrays are opened once, and only when a path enters them.

use std::borrow::Cow;
use std::cell::OnceCell;

use scrim_types::json::{Kind, Raw, validate};

pub struct Node<'a> {
    raw: Raw<'a>,
    /// The elements of an array have empty keys.
    children: OnceCell<Vec<(Cow<'a, str>, Node<'a>)>>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let raw = Raw::new(text);
        match raw.members() {
            Ok(members) if !members.is_empty() => Some(Self { raw, children: Self::nodes(members).into() }),
            _ => validate(text).ok().map(|()| Self::new(raw)),
        }
    }

    fn nodes(entries: impl IntoIterator<Item = (Cow<'a, str>, Raw<'a>)>) -> Vec<(Cow<'a, str>, Self)> {
        entries.into_iter().map(|(key, raw)| (key, Self::new(raw))).collect()
    }

    fn new(raw: Raw<'a>) -> Self {
        Self { raw, children: OnceCell::new() }
    }

    pub fn raw(&self) -> Raw<'a> {
        self.raw
    }

    pub fn kind(&self) -> Kind {
        self.raw.kind()
    }

    fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        self.children.get_or_init(|| {
            let elements = self.raw.elements().unwrap_or_default().into_iter().map(|element| (Cow::from(""), element));
            Self::nodes(self.raw.members().unwrap_or_default().into_iter().chain(elements))
        })
    }

    pub fn children(&self) -> impl ExactSizeIterator<Item = &Self> {
        self.entries().iter().map(|(_, child)| child)
    }

    /// Of two members with one key, the last.
    pub fn member(&self, key: &str) -> Option<&Self> {
        self.entries().iter().rfind(|(own, _)| own == key && self.kind() == Kind::Object).map(|(_, child)| child)
    }
}

/// Without the white space between tokens.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keeps = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keeps).collect()
}
