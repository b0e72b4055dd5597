//! `SIMILAR TO`, which is rewritten as a regular expression.

use scrim_types::Result;

use super::{escape_character, regexp};
use crate::kernel::Collated;
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("similar_to_escape(text, text?) text", to_regex);
    t.scalar("similar_escape(text, text) text", to_regex).takes_nulls();
    t.scalar("substring(text, text, text) text", |text: &str, pattern: Collated, escape: &str| {
        regexp::substring(text, Collated { text: &to_regex(pattern.text, Some(escape))?, ..pattern })
    })
    .collated();
}

/// Two escaped double quotes mark the part that `substring` gives. What precedes it takes as little as it can.
fn to_regex(pattern: &str, escape: Option<&str>) -> Result<String> {
    let escape = escape_character(escape.unwrap_or("\\").chars())?;
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let (mut out, mut characters) = (String::from("^(?:"), pattern.chars());
    // How deep in brackets, and whether a `]` would still be a member rather than the end.
    let (mut brackets, mut members, mut negated) = (0, 0, false);
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                Some('"') if brackets == 0 => out.push_str(separators.next().ok_or_else(|| {
                    error!(
                        INVALID_USE_OF_ESCAPE_CHARACTER,
                        "SQL regular expression may not contain more than two escape-double-quote separators"
                    )
                })?),
                Some(escaped) => {
                    out.extend(['\\', escaped]);
                    members += 1;
                }
                None => {}
            },
            _ if brackets > 0 => {
                out.extend((character == '\\').then_some('\\'));
                out.push(character);
                match character {
                    '^' if members == 0 && !negated => negated = true,
                    ']' if members > 0 => brackets -= 1,
                    _ => (brackets, members) = (brackets + i32::from(character == '['), members + 1),
                }
            }
            '[' => {
                out.push('[');
                (brackets, members, negated) = (1, 0, false);
            }
            '%' => out.push_str(".*"),
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '\\' | '.' | '^' | '$' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    Ok(out + ")$")
}
