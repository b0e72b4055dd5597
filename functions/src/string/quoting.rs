//! Identifiers and literals, as SQL spells them.

use scrim_types::quoting;
use scrim_types::{Array, Context, Result, Type, is_space};

use crate::cast::convert;
use crate::kernel::Typed;
use crate::table::Table;

/// The keywords that cannot stand everywhere as a bare name.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case \
    cast char character check coalesce collate collation column concurrently constraint create cross \
    current_catalog current_date current_role current_schema current_time current_timestamp current_user dec \
    decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign freeze \
    from full grant greatest group grouping having ilike in initially inner inout int integer intersect interval \
    into is isnull join lateral leading least left like limit localtime localtimestamp national natural nchar none \
    normalize not notnull null nullif numeric offset on only or order out outer overlaps overlay placing position \
    precision primary real references returning right row select session_user setof similar smallint some substring \
    symmetric table tablesample then time timestamp to trailing treat trim true union unique user using values \
    varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable\
";

pub(super) fn declare(t: &mut Table) {
    t.scalar("quote_ident(text) text", quote_ident).leakproof();
    t.scalar("quote_literal(text) text", quote_literal).leakproof();
    t.scalar("quote_literal(anyelement) text", quote_value);
    t.scalar("quote_nullable(text) text", |text: Option<&str>| text.map_or("NULL".into(), quote_literal)).takes_nulls();
    t.scalar("quote_nullable(anyelement) text", quote_value).takes_nulls();
    t.scalar("parse_ident(str:text, strict:bool=true) _text", parse_ident);
}

pub fn quote_ident(name: &str) -> String {
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !KEYWORDS.split(' ').any(|keyword| keyword == name);
    if plain { name.to_owned() } else { quoting::quote(name) }
}

pub fn quote_literal(text: &str) -> String {
    format!("{}'{}'", if text.contains('\\') { "E" } else { "" }, text.replace('\\', "\\\\").replace('\'', "''"))
}

fn quote_value(it: Typed, context: &Context) -> Result<String> {
    Ok(convert(it.ty, &Type::Text, it.value.clone(), context)?.as_text().map_or("NULL".into(), quote_literal))
}

fn parse_ident(text: &str, strict: bool) -> Result<Array> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "string is not a valid identifier: \"{text}\"");
    let starts_name = |it: char| it.is_ascii_alphabetic() || it == '_' || !it.is_ascii();
    let (mut names, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_start_matches(is_space);
        let mut name = String::new();
        if rest.starts_with(starts_name) {
            let end =
                rest.find(|it: char| !(starts_name(it) || it.is_ascii_digit() || it == '$')).unwrap_or(rest.len());
            (name, rest) = (rest[..end].to_ascii_lowercase(), &rest[end..]);
        } else {
            let mut pieces = Vec::new();
            while let Some(inside) = rest.strip_prefix('"') {
                let (piece, after) = inside.split_once('"').ok_or_else(invalid)?;
                pieces.push(piece);
                rest = after;
            }
            name += &pieces.join("\"");
        }
        names.push(Some(name).filter(|name| !name.is_empty()).ok_or_else(invalid)?);
        rest = rest.trim_start_matches(is_space);
        match rest.strip_prefix('.') {
            Some(after) => rest = after,
            None if strict && !rest.is_empty() => return Err(invalid()),
            None => return Ok(names.into_iter().collect()),
        }
    }
}
