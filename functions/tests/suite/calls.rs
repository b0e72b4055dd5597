//! What a script cannot express: named and spread arguments, enums, groups, the host and the clock.

use std::sync::Arc;

use scrim_functions::{Argument, Cast, Comparison, Kind, common_type, compare, exists, function, operator, resolve};
use scrim_types::{Array, Context, EnumType, Field, RegKind, Result, Session, SqlState, TimeZone, Type, Value, Vector};

use crate::evaluate::evaluate;

#[test]
fn named_arguments_are_ordered_and_defaults_fill_the_rest() {
    let named = |names: &[&str]| {
        let names: Vec<_> = names.iter().map(|name| Some(name.to_string())).collect();
        resolve(Kind::Function, "make_interval", &[Type::Int4, Type::Int4], &names, false)
    };
    let arguments = named(&["days", "years"]).unwrap().arguments;
    assert_eq!(
        arguments[..4],
        [Argument::Given(1), Argument::Default(0.into()), Argument::Default(0.into()), Argument::Given(0)]
    );
    assert_eq!(
        named(&["days", "eons"]).unwrap_err().message,
        "function make_interval(days => integer, eons => integer) does not exist"
    );
}

#[test]
fn a_variadic_array_is_spread() {
    let spread = |ty: Type| resolve(Kind::Function, "concat_ws", &[Type::Unknown, ty], &[], true);
    let call = spread(Type::Int4.array_of()).unwrap().call;
    let apply = |last: Value| call.apply(&Context::default(), &["-".into(), last]).unwrap();
    assert_eq!(apply(Array::from_iter([Some(1), None, Some(2)]).into()), "1-2".into());
    assert_eq!(apply(Value::Null), Value::Null);
    assert_eq!(spread(Type::Int4).unwrap_err().state, SqlState::DATATYPE_MISMATCH);
}

#[test]
fn mixed_operands_are_compared_at_the_wider_type() {
    use Type::*;
    for [left, right, wider] in [
        [Int4, Int8, Int8],
        [Float4, Numeric, Float8],
        [Date, TimestampTz, TimestampTz],
        [Name, Text, Text],
        [Varchar, Bpchar, Bpchar],
    ] {
        assert_eq!(operator("<", &[left, right]).unwrap().args, [wider.clone(), wider]);
    }
    assert_eq!(common_type("CASE", &[Unknown, Unknown]), Ok(Text));
    assert_eq!(
        common_type("CASE", &[Int4, Text]).unwrap_err().message,
        "CASE types integer and text cannot be matched"
    );
}

#[test]
fn internal_entries_cannot_be_called_by_name() {
    assert!(!exists("any_value") && resolve(Kind::Function, "any_value", &[Type::Text], &[], false).is_err());
    assert_eq!(function("any_value", &[Type::Text]).unwrap().returns, Type::Text);
}

#[test]
fn enums_follow_the_order_of_their_labels() {
    let labels = ["sad", "ok", "happy"].map(String::from).into();
    let mood = Type::Enum(Arc::new(EnumType {
        oid: 20_000,
        array_oid: 20_001,
        schema: "s".into(),
        name: "mood".into(),
        labels,
    }));
    let (context, pair) = (Context::default(), [mood.clone(), mood.clone()]);
    let column = Vector::from(mood.array_from(&["happy".into(), "sad".into(), Value::Null]).unwrap());
    let above = compare(Comparison::Gt, &mood, &column, &Vector::constant(&mood, &"ok".into()).unwrap()).unwrap();
    assert_eq!(above.iter().collect::<Vec<_>>(), [Some(true), Some(false), None]);
    let apply = |name, args: &[Value]| function(name, &pair[..args.len()]).unwrap().apply(&context, args).unwrap();
    assert_eq!(apply("enum_range", &["ok".into(), Value::Null]), Array::from_iter(["ok", "happy"]).into());
    assert_eq!(
        [apply("enum_first", &[Value::Null]), apply("enum_last", &[Value::Null])],
        ["sad".into(), "happy".into()]
    );
    let cast = Cast::new(Type::Text, mood, -1);
    assert_eq!(cast.apply(&context, "cross".into()).unwrap_err().state, SqlState::INVALID_TEXT_REPRESENTATION);
}

#[test]
fn groups_accumulate_across_batches() {
    let (context, call) = (Context::default(), function("string_agg", &[Type::Text, Type::Text]).unwrap());
    let mut accumulator = call.accumulator().unwrap();
    for (words, groups) in [(["a", "b"], [0, 2]), (["c", "d"], [2, 0])] {
        let columns = [words, [","; 2]].map(|texts| Type::Text.array_from(&texts.map(Value::from)).unwrap());
        accumulator.update(&context, &columns, &groups, 3).unwrap();
    }
    let values: Vec<_> = (0..4).map(|group| accumulator.value(&context, group).unwrap()).collect();
    assert_eq!(values, ["a,d".into(), Value::Null, "b,c".into(), Value::Null]);
}

#[test]
fn a_column_definition_list_shapes_the_rows() {
    let mut call = function("json_to_recordset", &[Type::Json]).unwrap();
    call.returns = Type::Record([Field { name: "n".into(), ty: Type::Int4 }].into());
    let rows = call.rows(&Context::default(), &[r#"[{"n": "7"}, {"m": 1}]"#.into()]).unwrap();
    assert_eq!(
        rows.collect::<Result<Vec<_>>>().unwrap(),
        [Value::Record(vec![7.into()]), Value::Record(vec![Value::Null])]
    );
}

struct Host;

impl Session for Host {
    fn call(&self, function: &str, args: &[Value]) -> Result<Value> {
        Ok(format!("{function}/{}", args.len()).into())
    }

    fn object_name(&self, _: RegKind, oid: u32) -> Option<String> {
        (oid == 6).then(|| "orders".into())
    }

    fn object_oid(&self, _: RegKind, name: &str) -> Result<u32> {
        Ok(name.len() as u32)
    }
}

#[test]
fn the_context_supplies_the_host_and_the_clock() {
    let zone = TimeZone::parse("America/Lima").unwrap();
    let context = Context { zone, transaction_start: 0, session: Some(Arc::new(Host)), ..Context::default() };
    for (expression, expected) in [
        ("current_setting('x', true)", "text: current_setting/2"),
        ("'orders'::regclass::oid", "oid: 6"),
        ("6::regclass::text || 7::regclass", "text: orders7"),
        ("now()", "timestamp with time zone: 1999-12-31 19:00:00-05"),
        ("current_date()", "date: 1999-12-31"),
        ("current_time()", "time with time zone: 19:00:00-05"),
        ("'tomorrow'::timestamp", "timestamp without time zone: 2000-01-01 00:00:00"),
        ("age('1998-11-30'::timestamp)", "interval: 1 year 1 mon 1 day"),
    ] {
        assert_eq!(evaluate(expression, &context), expected, "{expression}");
    }
}
