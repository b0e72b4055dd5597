//! What looks personal by a column's values.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

use super::by_name::{guess, is_title, unaccented};
use super::personal::Personal;

static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"[^\s@]@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"));
static PHONE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(\+[0-9][0-9 ().-]{7,18}[0-9]|\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4})$"));
static SOCIAL_SECURITY: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|[^0-9-])[0-9]{3}-[0-9]{2}-[0-9]{4}($|[^0-9-])"));
/// A phone number with its country, or a card number in groups, among other words.
static NUMBER_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:^|[\s("':>])(\+[1-9][0-9]{0,2}(?:[ -]?[0-9]){8,12}|[0-9]{4}(?:[ -][0-9]{4}){3})(?:$|[\s)"',;<]|\.(?:\s|$))"#,
    )
});
/// A key of a JSON object, also of one inside a string, or of an `hstore`; or an XML tag. It has a value that is not empty.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r#""([^"\\]{1,40})\\?"\s*(?::|=>)\s*(?:\\?"[^"\\]|[-0-9{\[])|<([\w-]{1,40})>[^<]"#));
/// A street with a house number, as English, Germanic and Romance languages write it.
static STREET: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"[0-9][A-Za-z]? (?:\p{Lu}[\p{L}.']* ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Boulevard|Blvd|Terrace|Parkway)(?-u:\b)",
        r"|\p{L}(?:[ -]?[Ss]tra(?:ß|ss)e|[Ss]tr\.|straat|gasse|weg|allee|laan|gatan|vägen|veien|vej) [0-9]",
        r"|[0-9],? (?i-u:rue|avenue|boulevard|chemin|impasse) \p{L}",
        r"|(?-u:\b)(?:Calle|Avenida|Viale|Piazza|Rua|ul\.) \p{L}[\p{L} ]{2,30},? [0-9]",
    ))
});
/// A latitude and a longitude, exact to a street.
static COORDINATES: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:POINT ?)?[(\[{]?-?1?[0-9]{1,2}\.[0-9]{4,}(?:, ?| )-?1?[0-9]{1,2}\.[0-9]{4,}[)\]}]?$"));

/// JPEG, PNG and GIF, as a lossy reading of their first bytes gives them.
const PICTURES: [&str; 4] = ["\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}PNG", "GIF8", "data:image/"];
const TITLES: [&str; 13] =
    ["mr", "mrs", "ms", "miss", "dr", "herr", "herrn", "frau", "mme", "madame", "monsieur", "sra", "mevrouw"];
/// Beside a given name, these make it that of a place.
const BEFORE_PLACE: [&str; 9] = ["san", "santa", "santo", "sao", "saint", "st", "port", "fort", "lake"];
const AFTER_PLACE: [&str; 12] = [
    "street",
    "road",
    "avenue",
    "city",
    "county",
    "island",
    "park",
    "station",
    "square",
    "university",
    "hospital",
    "airport",
];

/// Common ones that are no ordinary words, without accents.
static GIVEN_NAMES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("given_names.txt").split_whitespace().collect());

type Test<'a> = &'a dyn Fn(&str) -> bool;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// The kind, and how many of the values are of it. A chance match must not decide, so all but the shapes that are
/// seldom met by chance need a majority.
pub fn judge(column: &str, values: &[&str]) -> Option<(Personal, usize)> {
    let count = |is_it: Test| values.iter().filter(|value| is_it(value)).count();
    let of_most = |(kind, is_it): (Personal, Test)| Some((kind, count(is_it))).filter(|it| 2 * it.1 > values.len());
    let is_line = |text: &str| text.len() < 100 && !text.contains(['{', '<', '"']);
    let shapes: [(Personal, Test); 8] = [
        (Personal::Email, &|text| has_email(text) && !text.contains([' ', '"', '/', '{'])),
        (Personal::IpAddress, &|text| text.split('/').next().is_some_and(|it| it.parse::<IpAddr>().is_ok())),
        (Personal::NationalId, &|text| text.len() == 11 && SOCIAL_SECURITY.is_match(text)),
        (Personal::Account, &|text| (13..45).contains(&text.len()) && (is_card_number(text) || is_iban(text))),
        (Personal::Phone, &|text| text.len() < 24 && !text.starts_with(char::is_alphabetic) && PHONE.is_match(text)),
        (Personal::Location, &|text| text.contains('.') && COORDINATES.is_match(text)),
        (Personal::Picture, &|text| PICTURES.iter().any(|start| text.starts_with(start)) && is_picture(text)),
        (Personal::Address, &|text| has_street(text) && is_line(text)),
    ];
    // The list has only some of the world's names.
    let names = || Some((Personal::Name, count(&is_full_name))).filter(|it| it.1 > 0 && 4 * it.1 >= values.len());
    let embedded = || Some((Personal::Embedded, count(&holds_some))).filter(|it| it.1 > 0);
    // Among the titles of songs or books, a few always have a name or a street.
    let by_chance = if is_title(column) { values.len() / 50 } else { 0 };
    let mentions = || Some((Personal::Embedded, count(&has_name_or_street))).filter(|it| it.1 > by_chance);
    shapes.into_iter().find_map(of_most).or_else(names).or_else(embedded).or_else(mentions)
}

/// Whether a value can be of the kind that its column's name suggests, or a digest of one.
pub fn may_be(kind: Personal, text: &str) -> bool {
    let has_digits = |least| text.bytes().filter(u8::is_ascii_digit).count() >= least;
    match kind {
        _ if text.len() >= 20 && !text.contains(' ') => true,
        Personal::Email => text.contains('@'),
        Personal::Phone | Personal::IpAddress | Personal::Account | Personal::NationalId => has_digits(4),
        _ => true,
    }
}

fn holds_some(text: &str) -> bool {
    let is_personal = |key: regex::Captures| {
        key.iter().skip(1).flatten().any(|key| guess("", key.as_str()).is_some_and(|it| it.is_sure))
    };
    let mut numbers = NUMBER_IN_TEXT.captures_iter(text);
    has_email(text)
        || text.len() > 9 && numbers.any(|number| number[1].starts_with('+') || is_card_number(&number[1]))
        || text.contains('-') && SOCIAL_SECURITY.is_match(text)
        || text.contains(['"', '<']) && KEY.captures_iter(text).any(is_personal)
}

fn has_name_or_street(text: &str) -> bool {
    let is_name = |[first, second]: [&str; 2]| is_given_name(first, second) || TITLES.contains(&&*first.to_lowercase());
    has_street(text) || names_in_prose(text).into_iter().any(is_name)
}

fn has_email(text: &str) -> bool {
    text.contains('@') && EMAIL.is_match(text)
}

fn has_street(text: &str) -> bool {
    text.contains(' ') && text.bytes().any(|byte| byte.is_ascii_digit()) && STREET.is_match(text)
}

/// Random bytes often start as a JPEG does here, so that needs a mark of its own.
fn is_picture(text: &str) -> bool {
    !text.starts_with(PICTURES[0]) || ["JFIF", "Exif"].iter().any(|mark| text.contains(mark))
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.chars().nth(1).is_some()
}

fn is_given_name(word: &str, next: &str) -> bool {
    GIVEN_NAMES.contains(&*unaccented(&word.to_lowercase())) && !AFTER_PLACE.contains(&&*next.to_lowercase())
}

fn is_full_name(text: &str) -> bool {
    let words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).take(5).collect();
    let is_word = |word: &&str| word.chars().all(|it| it.is_alphabetic() || matches!(it, '-' | '\'' | '.'));
    match words[..] {
        [first, last] | [first, _, last]
            if words.iter().all(is_word) && is_capitalised(first) && is_capitalised(last) =>
        {
            is_given_name(first, last) || text.contains(", ") && is_given_name(last, "")
        }
        _ => false,
    }
}

/// Each two words with capitals that follow each other in running text, and so may be a person's name.
pub fn names_in_prose(text: &str) -> Vec<[&str; 2]> {
    if !text.contains(' ') || !text.contains(char::is_uppercase) {
        return Vec::new();
    }
    // A title has capitals throughout. So has what follows a label, but there only a name in mixed case counts.
    let is_sentence = text.split([' ', '"', '<']).any(|word| word.starts_with(char::is_lowercase));
    let may_be_name = |word: &&str| is_capitalised(word) && (is_sentence || word.contains(char::is_lowercase));
    if !is_sentence && !text.contains(':') {
        return Vec::new();
    }
    let mut pairs = Vec::new();
    for phrase in text.split(|it: char| !it.is_alphabetic() && !matches!(it, ' ' | '-' | '\'' | '.')) {
        let words: Vec<_> = phrase.split(' ').collect();
        for (at, pair) in words.windows(2).enumerate().filter(|(_, pair)| pair.iter().all(may_be_name)) {
            let bare = |word: &str| unaccented(&word.trim_end_matches('.').to_lowercase());
            let ends_sentence = pair[0].ends_with('.') && !TITLES.contains(&&*bare(pair[0]));
            if !ends_sentence && (at == 0 || !BEFORE_PLACE.contains(&&*bare(words[at - 1]))) {
                pairs.push([pair[0], pair[1]].map(|word| word.trim_end_matches('.').trim_end_matches("'s")));
            }
        }
    }
    pairs
}

/// By its first digit, which tells it from a time in milliseconds, and by Luhn's check digit.
fn is_card_number(text: &str) -> bool {
    let digits: Option<Vec<_>> = text.chars().filter(|it| !matches!(it, ' ' | '-')).map(|it| it.to_digit(10)).collect();
    digits.filter(|digits| (13..=19).contains(&digits.len()) && (2..=6).contains(&digits[0])).is_some_and(|digits| {
        let weighed = digits.iter().rev().enumerate().map(|(place, digit)| digit << (place % 2));
        weighed.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
    })
}

/// By its remainder on division by 97.
fn is_iban(text: &str) -> bool {
    let digits: Option<Vec<_>> = text.chars().filter(|it| *it != ' ').map(|it| it.to_digit(36)).collect();
    digits.filter(|it| (15..=34).contains(&it.len()) && it[0] > 9 && it[1] > 9 && it[2] < 10).is_some_and(|digits| {
        let turned = digits[4..].iter().chain(&digits[..4]);
        turned.fold(0, |rest, &digit| (rest * if digit > 9 { 100 } else { 10 } + digit) % 97) == 1
    })
}

#[cfg(test)]
mod tests {
    use super::Personal::*;
    use super::judge;

    #[test]
    fn values_are_judged_by_their_shape() {
        for (values, expected) in [
            (&["a@b.org", "c.d@e.co.uk", "none"][..], Some((Email, 2))),
            (&["4111 1111 1111 1111", "GB82 WEST 1234 5698 7654 32"], Some((Account, 2))),
            (&["4111111111111112", "GB83WEST12345698765432"], None),
            (&["+32 470 12 34 56", "(555) 123-4567"], Some((Phone, 2))),
            (&["10.1.2.3", "fe80::1/64"], Some((IpAddress, 2))),
            (&["fine", "fine", "write to a@b.org"], Some((Embedded, 1))),
            (&[r#"{"firstName": "A"}"#], Some((Embedded, 1))),
            (&["2024-01-02", "1.2.3", "12345678"], None),
            (&["fine", "call +32 470 12 34 56."], Some((Embedded, 1))),
            (&["fine", "paid by 4111 1111 1111 1111 today"], Some((Embedded, 1))),
            (&["2024-01-02 10:00:00 +0200", "up +12345678901.5", "1700000000004"], None),
            (&["fine", "Called Mary Smith about her order"], Some((Embedded, 1))),
            (&["fine", "Rückruf an Frau Öztürk"], Some((Embedded, 1))),
            (&["Mary Smith", "Xiadani Quispe", "Müller, Jürgen"], Some((Name, 2))),
            (&["shipped to San Jose Depot", "meet at Victoria Station", "Hamilton,New Zealand", "Pixel 8"], None),
            (&["12 Baker Street, London", "Hauptstraße 5", "3 rue de la Paix"], Some((Address, 3))),
            (&[r#"{"to": "221B Baker Street"}"#], Some((Embedded, 1))),
            (&[r#"{"a": "{\"strasse\": \"x\"}"}"#], Some((Embedded, 1))),
            (&[r#"{"phone_model": "Pixel 8", "mobile": true, "email": null}"#, "2 TB Hard Drive"], None),
            (&["52.37403, 4.88969", "(-33.8688,151.2093)"], Some((Location, 2))),
            (&[], None),
        ] {
            assert_eq!(judge("note", values), expected, "{values:?}");
        }
    }
}
