//! What looks personal, by a column's name or by its values, and the pattern for each kind.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::names::words;

/// Where several fit, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Personal {
    Secret,
    Email,
    IpAddress,
    Phone,
    Account,
    NationalId,
    BirthDate,
    Name,
    Address,
    Sensitive,
    /// A text or a document that has personal values among its words.
    Embedded,
    /// The user says so.
    Named,
}

/// Each entry is a run of whole words in the name, with or without separators: `firstname` fits `first_name`.
const NAMES: [(Personal, &str); 10] = [
    (Personal::Secret, "password passwd pwd passphrase secret apikey token salt otp cvv cvc pin privatekey"),
    (Personal::Email, "email emails mail emailaddress courriel correo"),
    (Personal::IpAddress, "ip ipv ipaddress ipaddr macaddress imei"),
    (Personal::Phone, "phone phones telephone téléphone telefon telefono tel mobile cellphone fax msisdn phonenumber"),
    (Personal::Account, "iban creditcard cardnumber cardno ccnumber ccnum pan bankaccount accountnumber"),
    (
        Personal::NationalId,
        "ssn socialsecurity nationalid nino passport taxid taxnumber driverslicense driverlicense bsn",
    ),
    (Personal::BirthDate, "birth birthdate birthday dob born naissance geburtsdatum"),
    (
        Personal::Name,
        "firstname lastname middlename fullname surname forename givenname familyname maidenname nickname username \
         fname lname prénom prenom vorname nachname apellido",
    ),
    (Personal::Address, "address addr adresse street postcode postalcode zip zipcode latitude longitude"),
    (Personal::Sensitive, "salary income diagnosis ethnicity religion gender"),
];

/// As the last word, these make it a fact about the personal value: `email_status`, `address_id`.
const ABOUT: &str =
    "id key type kind status count flag verified confirmed enabled format length at on date time in out";

/// Beside `name`, or as the table of a bare `name`, these make it a person's.
const PEOPLE: &str = "customer client user person people employee staff member patient student contact author owner \
                      guest driver applicant subscriber recipient manager holder rep display";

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
/// A key of a JSON object.
static KEY: LazyLock<Regex> = LazyLock::new(|| regex(r#""([^"]{1,40})" ?:"#));

type Test<'a> = &'a dyn Fn(&str) -> bool;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

impl Personal {
    pub fn by_name(card: &str, column: &str) -> Option<Self> {
        let own = words(column);
        let last = own.last()?;
        let is_person =
            |word: &String| lists(PEOPLE, word) || word.strip_suffix('s').is_some_and(|it| lists(PEOPLE, it));
        if last == "name" && (own.iter().any(is_person) || own.len() == 1 && words(card).iter().any(is_person)) {
            return Some(Self::Name);
        }
        let runs = (0..own.len()).flat_map(|start| (start + 1..=own.len().min(start + 3)).map(move |end| start..end));
        let runs: Vec<_> = runs.map(|run| (own[run.clone()].concat(), run.end == own.len())).collect();
        let fits = |&&(kind, list): &&(Self, &str)| {
            let is_dated = matches!(kind, Self::BirthDate) && lists("date at on time", last);
            runs.iter().any(|(run, is_last)| lists(list, run) && (*is_last || is_dated || !lists(ABOUT, last)))
        };
        NAMES.iter().find(fits).map(|&(kind, _)| kind)
    }

    /// The kind, and how many of the values are of it. A chance match must not decide, so all but the shapes that
    /// are seldom met by chance need a majority.
    pub fn by_values(values: &[&str]) -> Option<(Self, usize)> {
        let count = |is_it: Test| values.iter().filter(|value| is_it(value.trim())).count();
        let of_most = |(kind, is_it): (Self, Test)| Some((kind, count(is_it))).filter(|it| 2 * it.1 > values.len());
        let shapes: [(Self, Test); 5] = [
            (Self::Email, &|text| !text.contains([' ', '"', '/', '{']) && has_email(text)),
            (Self::IpAddress, &|text| text.split('/').next().is_some_and(|it| it.parse::<IpAddr>().is_ok())),
            (Self::NationalId, &|text| text.len() == 11 && SOCIAL_SECURITY.is_match(text)),
            (Self::Account, &|text| is_card_number(text) || is_iban(text)),
            (Self::Phone, &|text| text.len() < 24 && !text.starts_with(char::is_alphabetic) && PHONE.is_match(text)),
        ];
        let holds_some = |text: &str| {
            let keys = || KEY.captures_iter(text).any(|key| Self::by_name("", &key[1]).is_some());
            let mut numbers = NUMBER_IN_TEXT.captures_iter(text);
            has_email(text)
                || numbers.any(|number| number[1].starts_with('+') || is_card_number(&number[1]))
                || text.contains('-') && SOCIAL_SECURITY.is_match(text)
                || text.starts_with(['{', '[']) && keys()
        };
        shapes
            .into_iter()
            .find_map(of_most)
            .or_else(|| Some((Self::Embedded, count(&holds_some))).filter(|it| it.1 > 0))
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Secret => "a secret",
            Self::Email => "an email address",
            Self::IpAddress => "a device's address",
            Self::Phone => "a phone number",
            Self::Account => "a card or account number",
            Self::NationalId => "a national id",
            Self::BirthDate => "a date of birth",
            Self::Name => "a person's name",
            Self::Address => "an address",
            Self::Sensitive => "a sensitive fact",
            Self::Named => "personal data",
            Self::Embedded => "text with personal data in it",
        }
    }

    /// The pattern for a column that can take this sort of token.
    pub fn pattern(self, token: Token) -> &'static str {
        match (self, token) {
            // With so few values, or one that is guessed, a token's frequency would give it away.
            (Self::Secret | Self::BirthDate | Self::Sensitive | Self::Embedded, _) | (_, Token::None) => WITHHELD,
            (_, Token::Number) => NUMBER,
            (Self::Named, _) => "personal-text",
            (Self::Email, _) => "personal-email",
            (Self::IpAddress, _) => "personal-ip",
            (Self::Phone, _) => "personal-phone",
            (Self::Account, _) => "personal-account",
            (Self::NationalId, _) => "personal-id",
            (Self::Name, _) => "personal-name",
            (Self::Address, _) => "personal-address",
        }
    }
}

/// What a column's type can hold in place of its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Text,
    Number,
    None,
}

const WITHHELD: &str = "personal-withheld";
const NUMBER: &str = "personal-number";

/// The file of a pattern that [`Personal::pattern`] names.
pub fn pattern_file(name: &str) -> Value {
    let kind = name.trim_start_matches("personal-");
    let (prefix, suffix) = match name {
        WITHHELD => return json!({"name": name, "description": "No value at all", "valueSource": "SET_NULL"}),
        NUMBER => (String::new(), ""),
        _ if kind == "email" => ("user-".to_owned(), "@example.com"),
        _ => (format!("{kind}-"), ""),
    };
    json!({
        "name": name, "description": "One token for each value, so that joins and counts hold",
        "piiClassification": "Direct identifier", "valueSource": "SYNTHETIC", "token": "SEQUENCE",
        "prefix": prefix, "suffix": suffix, "sequenceStart": "1", "storage": "MEMORY",
    })
}

fn has_email(text: &str) -> bool {
    text.contains('@') && EMAIL.is_match(text)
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
    use super::Personal::{self, *};

    #[test]
    fn names_are_judged_by_their_words() {
        for (card, column, expected) in [
            ("t", "EMail", Some(Email)),
            ("t", "email_address", Some(Email)),
            ("t", "homePhone2", Some(Phone)),
            ("t", "first name", Some(Name)),
            ("t", "date_of_birth", Some(BirthDate)),
            ("t", "birth_date", Some(BirthDate)),
            ("t", "tax_id", Some(NationalId)),
            ("t", "api_key", Some(Secret)),
            ("t", "address_line1", Some(Address)),
            ("customers", "name", Some(Name)),
            ("orders", "customer_name", Some(Name)),
            ("product", "name", None),
            ("customer", "file_name", None),
            ("t", "address_id", None),
            ("t", "email_verified_at", None),
            ("t", "shipping", None),
            ("t", "hotel", None),
        ] {
            assert_eq!(Personal::by_name(card, column), expected, "{card}.{column}");
        }
    }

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
            (&[], None),
        ] {
            assert_eq!(Personal::by_values(values), expected, "{values:?}");
        }
    }
}
