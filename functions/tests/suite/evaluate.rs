//! Evaluates a small subset of SQL: literals, casts, calls, and operators without precedence.
//!
//! Each step runs both for one row and for a batch, and the two must agree. The arguments of an aggregate are
//! arrays, which stand for its rows.

use scrim_functions::{Argument, Body, Call, Cast, Coercion, Kind, can_cast, function, resolve};
use scrim_types::{Array, Context, Field, Reader, Result, Type, Value, Vector, bail};

/// The result as `type: text`, or `error SQLSTATE`.
pub fn evaluate(sql: &str, context: &Context) -> String {
    let mut parser = Parser { rest: sql, context };
    let shown = parser.expression().and_then(|Datum { ty, value }| {
        assert_eq!(parser.rest.trim(), "", "{sql}");
        let text = if value.is_null() { "NULL".into() } else { ty.to_text(&value, context)? };
        Ok(format!("{ty}: {}", text.replace('\n', "⏎")))
    });
    shown.unwrap_or_else(|error| format!("error {}", error.state))
}

#[derive(Clone)]
struct Datum {
    ty: Type,
    value: Value,
}

impl Datum {
    /// The value between two NULLs.
    fn column(&self) -> Result<Vector> {
        self.ty.array_from(&[Value::Null, self.value.clone(), Value::Null]).map(Vector::from)
    }
}

fn agree(by_row: Result<Value>, by_batch: Result<Value>) -> Result<Value> {
    assert_eq!(
        by_row.as_ref().map_err(|it| it.state),
        by_batch.as_ref().map_err(|it| it.state),
        "row and batch differ"
    );
    by_row
}

struct Parser<'a> {
    rest: &'a str,
    context: &'a Context,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = (self.rest.trim_start(), self.rest.trim_start().trim_start_matches(accept));
        self.rest = rest;
        &taken[..taken.len() - rest.len()]
    }

    fn word(&mut self) -> &'a str {
        self.take(|it| it.is_ascii_alphanumeric() || "_.\"".contains(it)).trim_matches('"')
    }

    fn operator(&mut self) -> &'a str {
        self.take(|it| "+-*/<>=~!@#%^&|?".contains(it))
    }

    fn list(&mut self) -> Result<Vec<Datum>> {
        let mut items = Vec::new();
        while !self.eat(")") {
            items.push(self.expression()?);
            self.eat(",");
        }
        Ok(items)
    }

    fn expression(&mut self) -> Result<Datum> {
        let mut left = self.operand()?;
        loop {
            let name = self.operator();
            if name.is_empty() {
                return Ok(left);
            }
            let right = self.operand()?;
            left = self.call(Kind::Operator, name, vec![left, right])?;
        }
    }

    fn operand(&mut self) -> Result<Datum> {
        let prefix = self.operator();
        if !prefix.is_empty() {
            let operand = self.operand()?;
            return self.call(Kind::Operator, prefix, vec![operand]);
        }
        let mut datum = self.primary()?;
        while self.eat("::") {
            let ty = Type::from_name(self.word()).expect("a type name");
            let modifiers = if self.eat("(") { self.list()? } else { Vec::new() };
            let typmod =
                ty.typmod(&modifiers.iter().map(|it| it.value.as_int().unwrap() as i32).collect::<Vec<_>>())?;
            let ty = if self.eat("[]") { ty.array_of() } else { ty };
            if !can_cast(&datum.ty, &ty, Coercion::Explicit) {
                bail!(CANNOT_COERCE, "no such cast");
            }
            datum = self.cast(datum, &ty, typmod)?;
        }
        Ok(datum)
    }

    fn primary(&mut self) -> Result<Datum> {
        if self.eat("(") {
            return Ok(self.list()?.remove(0));
        }
        if self.eat("'") {
            let mut pieces = Vec::new();
            loop {
                let (piece, rest) = self.rest.split_once('\'').expect("a closing quote");
                pieces.push(piece);
                self.rest = rest.strip_prefix('\'').unwrap_or(rest);
                if !rest.starts_with('\'') {
                    return Ok(Datum { ty: Type::Unknown, value: pieces.join("'").replace('⏎', "\n").into() });
                }
            }
        }
        let word = self.word();
        if self.eat("(") {
            let args = self.list()?;
            return if word == "row" { Ok(row(args)) } else { self.call(Kind::Function, word, args) };
        }
        let types = [Type::Int4, Type::Int8, Type::Numeric, Type::Bool];
        let literal =
            types.into_iter().find_map(|ty| Some(Datum { value: ty.parse(word, -1, self.context).ok()?, ty }));
        assert!(literal.is_some() || word == "NULL", "unexpected \"{word}{}\"", self.rest);
        Ok(literal.unwrap_or(Datum { ty: Type::Unknown, value: Value::Null }))
    }

    fn cast(&self, datum: Datum, to: &Type, typmod: i32) -> Result<Datum> {
        let cast = Cast::new(datum.ty.clone(), to.clone(), typmod);
        let by_batch = cast.invoke(self.context, &datum.column()?).and_then(|it| Reader::new(to, &it.array)?.value(1));
        let by_row = cast.apply(self.context, datum.value);
        assert!(by_row.is_ok() || !cast.is_leakproof(), "{cast:?} is marked leakproof");
        Ok(Datum { ty: to.clone(), value: agree(by_row, by_batch)? })
    }

    fn call(&self, kind: Kind, name: &str, args: Vec<Datum>) -> Result<Datum> {
        let mut types: Vec<_> = args.iter().map(|arg| arg.ty.clone()).collect();
        let overloads = scrim_functions::overloads(name);
        if overloads.first().is_some_and(|it| matches!(it.body, Body::Aggregate(_))) {
            types = types.iter().map(|ty| ty.element().unwrap_or(ty.clone())).collect();
            return self.aggregate(function(name, &types)?, args);
        }
        let (call, sources) = match overloads.first() {
            Some(first) if first.internal => (function(name, &types)?, (0..args.len()).map(Argument::Given).collect()),
            _ => resolve(kind, name, &types, &[], false).map(|it| (it.call, it.arguments))?,
        };
        let argument = |(source, ty): (Argument, &Type)| match source {
            Argument::Given(index) => self.cast(args[index].clone(), ty, -1),
            Argument::Default(value) => Ok(Datum { ty: ty.clone(), value }),
        };
        let args = sources.into_iter().zip(&call.args).map(argument).collect::<Result<Vec<_>>>()?;
        let values: Vec<_> = args.iter().map(|arg| arg.value.clone()).collect();
        if let Body::Set(_) = call.function.body {
            // A set is shown as the text of its first rows.
            let text = |value: Value| {
                Ok(if value.is_null() { "NULL".into() } else { call.returns.to_text(&value, self.context)? })
            };
            let rows = call.rows(self.context, &values)?.take(20).map(|row| text(row?)).collect::<Result<Vec<_>>>()?;
            return Ok(Datum { ty: Type::Text, value: rows.join(" | ").into() });
        }
        let (by_row, strict) = (call.apply(self.context, &values), call.function.strict);
        assert!(by_row.is_ok() || !call.function.leakproof, "{:?} is marked leakproof", call.function);
        let vector = |(index, arg): (usize, &Datum)| {
            if strict && index == 0 { arg.column() } else { Vector::constant(&arg.ty, &arg.value) }
        };
        let vectors = args.iter().enumerate().map(vector).collect::<Result<Vec<_>>>()?;
        let by_batch = call.invoke(self.context, &vectors, 3).and_then(|it| Reader::new(&call.returns, &it)?.value(1));
        Ok(Datum { value: agree(by_row, by_batch)?, ty: call.returns })
    }

    fn aggregate(&self, call: Call, args: Vec<Datum>) -> Result<Datum> {
        let rows = args.iter().filter_map(|arg| arg.value.as_array()).map(|it| it.elements().len()).max().unwrap_or(0);
        let column = |(arg, ty): (Datum, &Type)| match self
            .cast(arg.clone(), &arg.ty.element().map_or(ty.clone(), |_| ty.array_of()), -1)?
            .value
        {
            Value::Array(array) => ty.array_from(Array::elements(&array)),
            constant => ty.array_from(&vec![constant; rows]),
        };
        let columns = args.into_iter().zip(&call.args).map(column).collect::<Result<Vec<_>>>()?;
        let mut accumulator = call.accumulator()?;
        accumulator.update(self.context, &columns, &vec![1; rows], 2)?;
        let value = accumulator.value(self.context, 1)?;
        if let Some(combiner) = call.combiner() {
            let partials = call.returns.array_from(&[accumulator.value(self.context, 0)?, value.clone()])?;
            let mut merged = combiner.accumulator()?;
            merged.update(self.context, &[partials], &[0, 0], 1)?;
            assert_eq!((&combiner.returns, merged.value(self.context, 0)?), (&call.returns, value.clone()));
        }
        Ok(Datum { ty: call.returns, value })
    }
}

fn row(items: Vec<Datum>) -> Datum {
    let fields = items.iter().zip(1..).map(|(item, n)| Field { name: format!("f{n}"), ty: item.ty.clone() }).collect();
    Datum { ty: Type::Record(fields), value: Value::Record(items.into_iter().map(|item| item.value).collect()) }
}
