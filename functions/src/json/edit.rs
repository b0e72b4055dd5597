//! Changed copies of documents.

use scrim_types::json::{Kind, Raw, write_string};
use scrim_types::{Array, Jsonb, Result, Value};

use super::contain::is_string;
use super::{parse_index, resolve_index, unsuitable};
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("||(jsonb, jsonb) jsonb; jsonb_concat(jsonb, jsonb) jsonb", concatenate);
    t.scalar("-(jsonb, text) jsonb; jsonb_delete(jsonb, text) jsonb", |doc: &Jsonb, key: &Value| {
        remove_keys(doc, std::slice::from_ref(key))
    });
    t.scalar("-(jsonb, _text) jsonb", |doc: &Jsonb, keys: &Array| remove_keys(doc, list(keys)?));
    t.scalar("-(jsonb, int4) jsonb; jsonb_delete(jsonb, int4) jsonb", remove_element);
    t.scalar("#-(jsonb, _text) jsonb; jsonb_delete_path(jsonb, _text) jsonb", |doc: &Jsonb, path: &Array| {
        edited(doc, path, Edit::Remove)
    });
    t.scalar(
        "jsonb_set(jsonb_in:jsonb, path:_text, replacement:jsonb, create_if_missing:bool=true) jsonb",
        |doc: &Jsonb, path: &Array, new: &Jsonb, create: bool| edited(doc, path, Edit::Set { new, create }),
    );
    t.scalar(
        "jsonb_set_lax(jsonb_in:jsonb, path:_text, replacement:jsonb, create_if_missing:bool=true, \
         null_value_treatment:text=use_json_null) jsonb",
        set_lax,
    )
    .takes_nulls();
    t.scalar(
        "jsonb_insert(jsonb_in:jsonb, path:_text, replacement:jsonb, insert_after:bool=false) jsonb",
        |doc: &Jsonb, path: &Array, new: &Jsonb, after: bool| edited(doc, path, Edit::Insert { new, after }),
    );
    t.scalar("jsonb_strip_nulls(jsonb) jsonb", without_nulls);
    t.scalar("json_strip_nulls(json) json", |doc: Raw| {
        let mut out = String::new();
        write_without_nulls(doc, &mut out).map(|()| out)
    });
}

fn list(array: &Array) -> Result<&[Value]> {
    if array.dimensions().len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    Ok(array.elements())
}

fn concatenate(left: &Jsonb, right: &Jsonb) -> Jsonb {
    fn items(doc: &Jsonb) -> &[Jsonb] {
        if let Jsonb::Array(elements) = doc { elements } else { std::slice::from_ref(doc) }
    }
    match (left, right) {
        (Jsonb::Object(ours), Jsonb::Object(theirs)) => Jsonb::object([ours.as_slice(), theirs].concat()),
        _ => Jsonb::Array([items(left), items(right)].concat()),
    }
}

fn remove_keys(doc: &Jsonb, keys: &[Value]) -> Result<Jsonb> {
    let (mut doc, keys) = (doc.clone(), || keys.iter().filter_map(Value::as_text));
    match &mut doc {
        Jsonb::Object(members) => members.retain(|(name, _)| !keys().any(|key| key == name)),
        Jsonb::Array(elements) => elements.retain(|element| !keys().any(|key| is_string(element, key))),
        _ => return Err(unsuitable("cannot delete from scalar")),
    }
    Ok(doc)
}

fn remove_element(doc: &Jsonb, index: i64) -> Result<Jsonb> {
    let Jsonb::Array(mut elements) = doc.clone() else {
        return Err(unsuitable("cannot delete by index from a non-array"));
    };
    if let Some(index) = resolve_index(index, elements.len()) {
        elements.remove(index);
    }
    Ok(Jsonb::Array(elements))
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Remove,
    Set { new: &'a Jsonb, create: bool },
    Insert { new: &'a Jsonb, after: bool },
}

impl<'a> Edit<'a> {
    /// What goes where the path's last step finds nothing.
    fn addition(self) -> Option<&'a Jsonb> {
        match self {
            Edit::Set { new, create: true } | Edit::Insert { new, .. } => Some(new),
            _ => None,
        }
    }
}

fn edited(doc: &Jsonb, path: &Array, edit: Edit) -> Result<Jsonb> {
    let (path, mut doc) = (list(path)?, doc.clone());
    match &doc {
        Jsonb::Array(elements) if elements.is_empty() && edit.addition().is_none() => {}
        Jsonb::Object(members) if members.is_empty() && edit.addition().is_none() => {}
        Jsonb::Array(_) | Jsonb::Object(_) => apply(&mut doc, path, 0, edit)?,
        _ => return Err(unsuitable("cannot follow a path in a scalar")),
    }
    Ok(doc)
}

fn apply(doc: &mut Jsonb, path: &[Value], level: usize, edit: Edit) -> Result<()> {
    let Some(step) = path.get(level) else { return Ok(()) };
    let Some(step) = step.as_text() else {
        bail!(NULL_VALUE_NOT_ALLOWED, "path element at position {} is null", level + 1)
    };
    let is_last = level + 1 == path.len();
    match doc {
        Jsonb::Object(members) => match (members.iter().position(|(key, _)| key == step), edit) {
            (Some(at), _) if !is_last => apply(&mut members[at].1, path, level + 1, edit)?,
            (Some(at), Edit::Remove) => _ = members.remove(at),
            (Some(at), Edit::Set { new, .. }) => members[at].1 = new.clone(),
            (Some(_), Edit::Insert { .. }) => return Err(unsuitable("cannot replace existing key")),
            (None, _) => {
                members.extend(edit.addition().filter(|_| is_last).map(|new| (step.to_owned(), new.clone())));
                *doc = Jsonb::object(std::mem::take(members));
            }
        },
        Jsonb::Array(elements) => {
            let Some(index) = parse_index(step) else {
                bail!(
                    INVALID_TEXT_REPRESENTATION,
                    "path element at position {} is not an integer: \"{step}\"",
                    level + 1
                );
            };
            match (resolve_index(index, elements.len()), edit) {
                (Some(at), _) if !is_last => apply(&mut elements[at], path, level + 1, edit)?,
                (Some(at), Edit::Remove) => _ = elements.remove(at),
                (Some(at), Edit::Set { new, .. }) => elements[at] = new.clone(),
                (Some(at), Edit::Insert { new, after }) => elements.insert(at + usize::from(after), new.clone()),
                (None, _) if let Some(new) = edit.addition().filter(|_| is_last) => {
                    elements.insert(if index < 0 { 0 } else { elements.len() }, new.clone());
                }
                (None, _) => {}
            }
        }
        _ => {}
    }
    Ok(())
}

fn set_lax(doc: &Jsonb, path: &Array, new: Option<&Jsonb>, create: bool, treatment: Option<&str>) -> Result<Jsonb> {
    match (new, treatment) {
        (Some(new), Some(_)) => edited(doc, path, Edit::Set { new, create }),
        (_, Some("use_json_null")) => edited(doc, path, Edit::Set { new: &Jsonb::Null, create }),
        (_, Some("delete_key")) => edited(doc, path, Edit::Remove),
        (_, Some("return_target")) => Ok(doc.clone()),
        (_, Some("raise_exception")) => bail!(NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"),
        _ => Err(unsuitable(
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\"",
        )),
    }
}

fn without_nulls(doc: &Jsonb) -> Jsonb {
    match doc {
        Jsonb::Array(elements) => Jsonb::Array(elements.iter().map(without_nulls).collect()),
        Jsonb::Object(members) => {
            let kept = members.iter().filter(|(_, value)| *value != Jsonb::Null);
            Jsonb::Object(kept.map(|(key, value)| (key.clone(), without_nulls(value))).collect())
        }
        scalar => scalar.clone(),
    }
}

fn write_without_nulls(doc: Raw, out: &mut String) -> Result<()> {
    let (brackets, items): (_, Vec<_>) = match doc.kind() {
        Kind::Array => (['[', ']'], doc.elements()?.into_iter().map(|element| (None, element)).collect()),
        Kind::Object => {
            let kept = doc.members()?.into_iter().filter(|(_, value)| value.kind() != Kind::Null);
            (['{', '}'], kept.map(|(key, value)| (Some(key), value)).collect())
        }
        Kind::String => return doc.to_text().map(|text| write_string(&text.unwrap_or_default(), out)),
        _ => {
            out.push_str(doc.as_str());
            return Ok(());
        }
    };
    out.push(brackets[0]);
    for (index, (key, value)) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        if let Some(key) = key {
            write_string(&key, out);
            out.push(':');
        }
        write_without_nulls(value, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}
