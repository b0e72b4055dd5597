//! Bytes as text (`encode`), and text in other character sets (`convert`).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::Encoding;
use scrim_types::{Error, Result, bytea, utf8};

use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("encode(bytea, text) text", encode);
    t.scalar("decode(text, text) bytea", decode);
    t.scalar("convert_to(text, name) bytea", |text: &str, to: &str| Charset::find(to)?.encode(text));
    t.scalar("convert_from(bytea, name) text", |bytes: &[u8], from: &str| Charset::find(from)?.decode(bytes));
    t.scalar("convert(bytea, name, name) bytea", |bytes: &[u8], from: &str, to: &str| {
        let (from, to) = (Charset::find(from)?, Charset::find(to)?);
        if !matches!((&from, &to), (Charset::Utf8, _) | (_, Charset::Utf8)) && from != to {
            return Err(Error::unsupported("conversion between two encodings other than UTF8"));
        }
        to.encode(&from.decode(bytes)?)
    });
    t.scalar("length(bytea, name) int4", |bytes: &[u8], of: &str| {
        Ok(super::length(&Charset::find(of)?.decode(bytes)?))
    });
}

fn unrecognized(format: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{format}\"")
}

pub(super) fn encode(bytes: &[u8], format: &str) -> Result<String> {
    /// These make a line of 76 characters.
    const BYTES_PER_LINE: usize = 57;
    let mut out = Vec::new();
    match format.to_ascii_lowercase().as_str() {
        "hex" => bytea::write_hex(bytes, &mut out),
        "escape" => bytea::write_escaped(bytes, |byte| matches!(byte, 1..128), &mut out),
        "base64" => {
            for line in bytes.chunks(BYTES_PER_LINE) {
                out.extend(BASE64_STANDARD.encode(line).bytes().chain((line.len() == BYTES_PER_LINE).then_some(b'\n')));
            }
        }
        _ => return Err(unrecognized(format)),
    }
    scrim_types::check_size(out.len())?;
    utf8(&out).map(str::to_owned)
}

fn decode(text: &str, format: &str) -> Result<Vec<u8>> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => bytea::parse_hex(text),
        "escape" => bytea::parse_escaped(text),
        "base64" => {
            use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
            let engine = GeneralPurpose::new(
                &base64::alphabet::STANDARD,
                GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
            );
            let symbols = text.replace([' ', '\t', '\n', '\r'], "");
            engine.decode(symbols).map_err(|_| error!(INVALID_PARAMETER_VALUE, "invalid base64 sequence"))
        }
        _ => Err(unrecognized(format)),
    }
}

#[derive(PartialEq)]
enum Charset {
    Utf8,
    Latin1,
    /// One byte to a character.
    Table(&'static Encoding),
}

impl Charset {
    fn find(name: &str) -> Result<Charset> {
        const OTHERS: [&str; 10] = ["euc", "latin", "win", "iso8859", "sjis", "shiftjis", "big5", "gb", "uhc", "johab"];
        let key: String = name.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect();
        Ok(Charset::Table(match key.as_str() {
            "utf8" | "unicode" | "sqlascii" => return Ok(Charset::Utf8),
            "latin1" | "iso88591" => return Ok(Charset::Latin1),
            "latin2" | "iso88592" => encoding_rs::ISO_8859_2,
            "latin9" | "iso885915" => encoding_rs::ISO_8859_15,
            "iso88595" => encoding_rs::ISO_8859_5,
            "win1250" | "windows1250" => encoding_rs::WINDOWS_1250,
            "win1251" | "windows1251" => encoding_rs::WINDOWS_1251,
            "win1252" | "windows1252" => encoding_rs::WINDOWS_1252,
            "koi8" | "koi8r" => encoding_rs::KOI8_R,
            _ if OTHERS.iter().any(|family| key.starts_with(family)) => {
                return Err(Error::unsupported(format_args!("encoding \"{name}\"")));
            }
            _ => bail!(INVALID_PARAMETER_VALUE, "invalid encoding name \"{name}\""),
        }))
    }

    /// The web's tables fill the gaps in Windows code pages with control characters, which PostgreSQL's do not.
    fn is_gap(&self, text: &str) -> bool {
        matches!(self, Charset::Table(it) if it.name().starts_with("windows"))
            && text.contains(|it| ('\u{80}'..'\u{a0}').contains(&it))
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let bytes = match self {
            Charset::Utf8 => Some(text.into()),
            Charset::Latin1 => text.chars().map(|character| u8::try_from(character).ok()).collect(),
            Charset::Table(table) => {
                Some(table.encode(text)).filter(|(_, _, lossy)| !lossy).map(|(bytes, ..)| bytes.into())
            }
        };
        bytes.filter(|_| !self.is_gap(text)).ok_or_else(untranslatable)
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        let text = match self {
            Charset::Utf8 => return utf8(bytes).map(str::to_owned),
            Charset::Latin1 => bytes.iter().map(|&byte| char::from(byte)).collect(),
            Charset::Table(table) => table
                .decode_without_bom_handling_and_without_replacement(bytes)
                .ok_or_else(untranslatable)?
                .into_owned(),
        };
        utf8(text.as_bytes())?;
        if self.is_gap(&text) { Err(untranslatable()) } else { Ok(text) }
    }
}

fn untranslatable() -> Error {
    error!(UNTRANSLATABLE_CHARACTER, "a character has no equivalent in the target encoding")
}
