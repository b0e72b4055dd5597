//! The notation in which entries are declared.
//!
//! `lpad(text, int4, text?) text` is two overloads, since `?` marks where the list may end. Beyond that:
//!
//! - `;` separates signatures, and `/` names that share one. A name of punctuation is an operator.
//! - `...any` is variadic, `days:int4=0` has a name and a default, and types are `pg_type` names.
//! - A result is a type, a named column `value:text`, or a record `(key:text, value:json)`.
//! - `T` stands for each type in turn after `for`, as in `abs(T) T for int2 int4`.
//!
//! Declarations are constants, so a mistake in one panics when the table is first used.

use scrim_types::{Context, Field, Type};

use super::{Body, Function, Kind, Volatility};

pub(super) fn parse(declaration: &'static str, category: &'static str, body: &Body) -> Vec<Function> {
    let (signatures, choices) = declaration.split_once(" for ").unwrap_or((declaration, ""));
    let mut functions = Vec::new();
    for signature in signatures.split(';') {
        for choice in choices.split(' ') {
            parse_one(signature.trim(), choice, category, body, &mut functions);
        }
    }
    functions
}

fn parse_one(signature: &'static str, choice: &str, category: &'static str, body: &Body, out: &mut Vec<Function>) {
    let ty = |name: &str| {
        Type::from_name(&name.replace('T', choice)).unwrap_or_else(|| panic!("unknown type in \"{signature}\""))
    };
    let named = |item: &'static str| item.split_once(':').map_or((None, item), |(name, rest)| (Some(name), rest));
    let (names, rest) = signature.split_once('(').expect("a signature has arguments");
    let (list, result) = rest.split_once(") ").expect("a signature has a result");
    let (column, returns) = match result.strip_prefix('(') {
        Some(fields) => {
            let fields = fields.trim_end_matches(')').split(", ").map(named);
            (
                None,
                Type::Record(fields.map(|(name, it)| Field { name: name.unwrap_or("").into(), ty: ty(it) }).collect()),
            )
        }
        None => (named(result).0, ty(named(result).1)),
    };
    let items: Vec<_> = list.split(", ").filter(|item| !item.is_empty()).collect();
    let is_function = names.contains(|it: char| it.is_ascii_alphabetic());
    let separator = if is_function { '/' } else { ' ' };
    for count in (0..=items.len()).filter(|&count| items.get(count).is_none_or(|next| next.ends_with('?'))) {
        let (mut args, mut arg_names, mut defaults) = (Vec::new(), Vec::new(), Vec::new());
        for item in &items[..count] {
            let (name, rest) = named(item.trim_start_matches("...").trim_end_matches('?'));
            let (type_name, default) = rest.split_once('=').map_or((rest, None), |(it, default)| (it, Some(default)));
            arg_names.extend(name);
            defaults
                .extend(default.map(|it| ty(type_name).parse(it, -1, &Context::default()).expect("a valid default")));
            args.push(ty(type_name));
        }
        out.extend(names.split(separator).map(|name| Function {
            name,
            kind: if is_function { Kind::Function } else { Kind::Operator },
            args: args.clone(),
            returns: returns.clone(),
            variadic: items[..count].last().is_some_and(|last| last.starts_with("...")),
            arg_names: arg_names.clone(),
            defaults: defaults.clone(),
            strict: true,
            volatility: Volatility::Immutable,
            leakproof: false,
            collated: false,
            portable: true,
            internal: false,
            column,
            order_sensitive: false,
            direct_args: None,
            category,
            body: body.clone(),
        }));
    }
}
