//! Writes `docs/functions.md` from the table.

use std::collections::BTreeMap;

use scrim_types::Type;

use super::{Body, Function, Kind, all};

const INTRODUCTION: &str = "\
# Functions and operators

Each entry behaves as in PostgreSQL 15. Calling anything else raises `42883`.
[Types](types.md) has the limits and the known differences.

This page is generated from the table in `functions/`. To regenerate it:

    UPDATE_DOCS=1 cargo test -p scrim-functions reference
";

/// The reference, as Markdown.
pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    for section in all().chunk_by(|left, right| left.category == right.category) {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for function in section.iter().filter(|function| !function.internal) {
            rows.entry((function.kind == Kind::Function, function.name)).or_default().push(signature(function));
        }
        page += &format!("\n## {}\n\n| Name | Signatures |\n| --- | --- |\n", section[0].category);
        for ((_, name), signatures) in rows {
            page += &format!("| `{}` | {} |\n", name.replace('|', "\\|"), signatures.join(", "));
        }
    }
    page
}

fn short_name(ty: &Type) -> String {
    match ty {
        Type::Array(element) => format!("{}[]", element.typname()),
        Type::Record(fields) if !fields.is_empty() => {
            let fields: Vec<_> =
                fields.iter().map(|field| format!("{} {}", field.name, short_name(&field.ty))).collect();
            format!("({})", fields.join(", "))
        }
        _ => ty.typname().into_owned(),
    }
}

fn signature(function: &Function) -> String {
    let required = function.args.len() - function.defaults.len();
    let argument = |(index, ty): (usize, &Type)| {
        let name = function.arg_names.get(index).map(|name| format!("{name} ")).unwrap_or_default();
        if index < required { format!("{name}{}", short_name(ty)) } else { format!("[{name}{}]", short_name(ty)) }
    };
    let args: Vec<_> = function.args.iter().enumerate().map(argument).collect();
    let more = if function.variadic { ", ..." } else { "" };
    let set = if matches!(function.body, Body::Set(_)) { "setof " } else { "" };
    format!("`({}{more}) → {set}{}`", args.join(", "), short_name(&function.returns))
}
