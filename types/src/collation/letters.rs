//! Which characters a collation takes for letters, digits and spaces, and how it changes their case.

use std::sync::OnceLock;

use super::{Provider, icu, libc};

#[derive(Clone, Copy, PartialEq)]
pub enum CharacterClass {
    Alnum,
    Alpha,
    Digit,
    Graph,
    Lower,
    Print,
    Punct,
    Space,
    Upper,
}

pub struct Letters {
    rules: Rules,
    /// By class. Each takes a look at every code point, so it is kept.
    ranges: [OnceLock<Vec<(u32, u32)>>; 9],
    cased: OnceLock<Vec<char>>,
}

enum Rules {
    Ascii,
    Unicode,
    Libc(libc::Locale),
    Icu(icu::Casing),
}

impl Letters {
    pub(super) fn load(provider: &Provider) -> Option<Self> {
        let rules = match provider {
            Provider::C => Rules::Ascii,
            Provider::Libc { letters, .. } if letters == "C" => Rules::Ascii,
            Provider::Unicode => Rules::Unicode,
            Provider::Libc { letters, .. } => Rules::Libc(libc::Locale::load(letters)?),
            Provider::Icu { locale } => Rules::Icu(icu::Casing::load(locale)?),
            Provider::Other(_) => return None,
        };
        Some(Self { rules, ranges: Default::default(), cased: OnceLock::new() })
    }

    /// Whether the letters of this text change their case as those of ASCII do.
    pub fn are_plain_in(&self, text: &str) -> bool {
        match &self.rules {
            Rules::Ascii => true,
            Rules::Unicode => text.is_ascii(),
            Rules::Libc(locale) => text.is_ascii() && locale.upper('i') == 'I',
            Rules::Icu(casing) => text.is_ascii() && casing.keeps_ascii(),
        }
    }

    pub fn lower(&self, text: &str) -> String {
        match &self.rules {
            _ if self.are_plain_in(text) => text.to_ascii_lowercase(),
            Rules::Icu(casing) => casing.lower(text),
            _ => text.chars().map(|character| self.lower_one(character)).collect(),
        }
    }

    pub fn upper(&self, text: &str) -> String {
        match &self.rules {
            _ if self.are_plain_in(text) => text.to_ascii_uppercase(),
            Rules::Icu(casing) => casing.upper(text),
            _ => text.chars().map(|character| self.upper_one(character)).collect(),
        }
    }

    /// `initcap`.
    pub fn title(&self, text: &str) -> String {
        if let Rules::Icu(casing) = &self.rules {
            return casing.title(text);
        }
        let mut in_word = false;
        let recase = |character| match std::mem::replace(&mut in_word, self.is(CharacterClass::Alnum, character)) {
            true => self.lower_one(character),
            false => self.upper_one(character),
        };
        text.chars().map(recase).collect()
    }

    pub fn lower_one(&self, character: char) -> char {
        match &self.rules {
            Rules::Ascii => character.to_ascii_lowercase(),
            Rules::Libc(locale) => locale.lower(character),
            Rules::Unicode | Rules::Icu(_) => icu::simple_lower(character),
        }
    }

    pub fn upper_one(&self, character: char) -> char {
        match &self.rules {
            Rules::Ascii => character.to_ascii_uppercase(),
            Rules::Libc(locale) => locale.upper(character),
            Rules::Unicode | Rules::Icu(_) => icu::simple_upper(character),
        }
    }

    pub fn is(&self, class: CharacterClass, character: char) -> bool {
        match &self.rules {
            Rules::Libc(locale) => locale.is(class, character),
            Rules::Icu(_) => icu::is(class, character),
            Rules::Unicode if !character.is_ascii() => match class {
                CharacterClass::Alnum | CharacterClass::Alpha => character.is_alphabetic(),
                CharacterClass::Digit => false,
                CharacterClass::Lower => character.is_lowercase(),
                CharacterClass::Upper => character.is_uppercase(),
                _ => icu::is(class, character),
            },
            Rules::Ascii | Rules::Unicode => is_in_ascii(class, character),
        }
    }

    /// Inclusive ranges of code points, in order and apart.
    pub fn ranges(&self, class: CharacterClass) -> &[(u32, u32)] {
        self.ranges[class as usize].get_or_init(|| {
            let mut ranges: Vec<(u32, u32)> = Vec::new();
            for code in self.characters().filter(|&character| self.is(class, character)).map(u32::from) {
                match ranges.last_mut() {
                    Some((_, last)) if *last + 1 == code => *last = code,
                    _ => ranges.push((code, code)),
                }
            }
            ranges
        })
    }

    /// All the characters that have another case, in order.
    pub fn cased(&self) -> &[char] {
        let has_other =
            |&character: &char| self.lower_one(character) != character || self.upper_one(character) != character;
        self.cased.get_or_init(|| self.characters().filter(has_other).collect())
    }

    fn characters(&self) -> impl Iterator<Item = char> {
        '\0'..=if matches!(self.rules, Rules::Ascii) { '\x7f' } else { char::MAX }
    }
}

fn is_in_ascii(class: CharacterClass, character: char) -> bool {
    match class {
        CharacterClass::Alnum => character.is_ascii_alphanumeric(),
        CharacterClass::Alpha => character.is_ascii_alphabetic(),
        CharacterClass::Digit => character.is_ascii_digit(),
        CharacterClass::Graph => character.is_ascii_graphic(),
        CharacterClass::Lower => character.is_ascii_lowercase(),
        CharacterClass::Print => matches!(character, ' '..='~'),
        CharacterClass::Punct => character.is_ascii_punctuation(),
        CharacterClass::Space => matches!(character, ' ' | '\t'..='\r'),
        CharacterClass::Upper => character.is_ascii_uppercase(),
    }
}
