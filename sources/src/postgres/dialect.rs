//! PostgreSQL computes PostgreSQL's answer, except where its collation, settings or version differ.
//!
//! A column is read in its database's default collation or in C. Both compare bytes for equality, which keeps
//! indexes usable; whatever else depends on the collation is told to use C.

use scrim_functions::{Call, Kind, Volatility};
use scrim_sql::plan::{AggregateCall, Expr, Op};
use scrim_types::{Context, Type, Value};

use crate::dialect::{Abilities, AggregateParts, Dialect, Purpose, Term, is_relabelling, standard_string};

/// What every supported release computes as release 15 does.
const SETTLED: [&str; 22] = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "||",
    "~~",
    "!~~",
    "~~*",
    "!~~*",
    "abs",
    "length",
    "lower",
    "upper",
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "row_number",
];

/// Operators whose result no collation that we read in can change.
const BYTEWISE: [&str; 3] = ["||", "~~", "!~~"];

#[derive(Debug, PartialEq)]
pub struct Postgres {
    pub major_version: i64,
    /// In another encoding, text sorts otherwise and a literal may not convert.
    pub is_utf8: bool,
    pub default_collation_is_c: bool,
    pub readers: usize,
}

impl Postgres {
    /// Whether values of this type can be made and worked on at the source.
    fn knows(&self, ty: &Type) -> bool {
        match ty {
            Type::Array(element) => self.knows(element),
            Type::Text | Type::Varchar | Type::Bpchar | Type::Json | Type::Jsonb => self.is_utf8,
            Type::Bool
            | Type::Int2
            | Type::Int4
            | Type::Int8
            | Type::Float4
            | Type::Float8
            | Type::Numeric
            | Type::Oid => true,
            Type::Date
            | Type::Time
            | Type::TimeTz
            | Type::Timestamp
            | Type::TimestampTz
            | Type::Interval
            | Type::Bytea
            | Type::Uuid => true,
            _ => false,
        }
    }

    /// Later releases read more kinds of text, so those that parse it are sent to release 15 alone.
    fn computes(&self, call: &Call, default_settings: bool) -> bool {
        let function = call.function;
        let by_settings = function.volatility == Volatility::Immutable
            || function.volatility == Volatility::Stable && (default_settings || call.is_pinned);
        let parses =
            function.name.starts_with("to_") && function.name != "to_char" || function.name.contains("_to_record");
        let by_version =
            self.major_version == 15 || self.major_version > 15 && !parses || SETTLED.contains(&function.name);
        function.portable
            && by_settings
            && by_version
            && call.args.iter().chain([&call.returns]).all(|ty| self.knows(ty))
    }

    fn in_c(&self, term: &Term) -> String {
        if term.ty.is_collatable() && !self.default_collation_is_c {
            format!("({} COLLATE \"C\")", term.sql)
        } else {
            term.sql.clone()
        }
    }

    fn arguments(&self, call: &Call, args: &[Term]) -> Vec<String> {
        let mut list: Vec<_> = args
            .iter()
            .map(|arg| if BYTEWISE.contains(&call.function.name) { arg.sql.clone() } else { self.in_c(arg) })
            .collect();
        if let Some(last) = list.last_mut().filter(|_| call.spread) {
            last.insert_str(0, "VARIADIC ");
        }
        list
    }

    fn call(&self, call: &Call, args: &[Term], default_settings: bool) -> Option<String> {
        let (name, plain) = (call.function.name, || args.iter().map(|arg| arg.sql.as_str()));
        match name {
            "array_of" => return Some(format!("(ARRAY[{}])", plain().collect::<Vec<_>>().join(", "))),
            "array_subscript" => {
                return Some(format!("(({})[{}])", args[0].sql, plain().skip(1).collect::<Vec<_>>().join("][")));
            }
            _ if !self.computes(call, default_settings) => return None,
            _ => {}
        }
        Some(match (call.function.kind, &self.arguments(call, args)[..]) {
            (Kind::Operator, [operand]) => format!("({name} {operand})"),
            (Kind::Operator, [left, right]) => format!("({left} {name} {right})"),
            // The schema keeps an overload of the source's own from being chosen.
            (_, list) => format!("pg_catalog.{name}({})", list.join(", ")),
        })
    }
}

fn type_name(ty: &Type, typmod: i32) -> String {
    // Without a modifier, `character` would mean one character.
    if typmod < 0 { ty.typname().to_string() } else { ty.display(typmod) }
}

impl Dialect for Postgres {
    fn abilities(&self) -> Abilities {
        Abilities {
            whole_language: true,
            hashes_arrays: self.major_version >= 14,
            readers: self.readers,
            shows_whole_keys: true,
            holds_misfits: false,
            misfits_fail_comparisons: false,
            max_tables: 1000,
            max_operators: 1_000_000,
            numbered_parameters: true,
            parameter_mark: '$',
            fence: "OFFSET 0",
            no_offset: "",
            not_distinct: "IS NOT DISTINCT FROM",
        }
    }

    fn literal(&self, value: &Value, ty: &Type) -> Option<String> {
        let text = match value {
            // An enum is read as its label.
            _ if matches!(ty, Type::Enum(_)) => return self.literal(value, &Type::Text),
            _ if !self.knows(ty) || super::releases::lacks(self.major_version, value) => return None,
            Value::Null => "NULL".into(),
            Value::Int(number) if *number >= 0 => number.to_string(),
            _ => standard_string(&ty.to_text(value, &Context::default()).ok()?)?,
        };
        Some(format!("{text}::{}", type_name(ty, -1)))
    }

    fn parameter(&self, mark: &str, ty: &Type) -> Option<String> {
        self.knows(ty).then(|| mark.to_owned())
    }

    fn key(&self, term: &Term, purpose: Purpose) -> Option<String> {
        let element = term.ty.element().unwrap_or_else(|| term.ty.clone());
        match purpose {
            Purpose::Equality | Purpose::Grouping => {
                (self.knows(&term.ty) || matches!(term.ty, Type::Enum(_))).then(|| term.sql.clone())
            }
            // jsonb orders its strings by the database's collation, whatever the query says.
            _ if element == Type::Jsonb && !self.default_collation_is_c => None,
            Purpose::Order | Purpose::Sorting => self.knows(&term.ty).then(|| self.in_c(term)),
        }
    }

    fn spell(&self, expr: &Expr, args: &[Term], default_settings: bool) -> Option<Term> {
        if let (Op::Cast(cast), Type::Enum(_), Type::Text) = (&expr.op, &args.first()?.ty, &expr.ty) {
            return (cast.typmod < 0).then(|| Term::computed(args[0].sql.clone(), &expr.ty));
        }
        if !args.iter().map(|arg| &arg.ty).chain([&expr.ty]).all(|ty| self.knows(ty)) {
            return None;
        }
        if super::releases::differs(self.major_version, expr) {
            return None;
        }
        let listed = |name: &str, list: Vec<String>| format!("{name}({})", list.join(", "));
        let ordered = || args.iter().map(|arg| self.key(arg, Purpose::Order)).collect::<Option<Vec<_>>>();
        let sql = match &expr.op {
            Op::Call(call) => self.call(call, args, default_settings)?,
            Op::Cast(cast) => {
                let parses = cast.from.is_collatable() && !cast.to.is_collatable();
                let settled = self.major_version == 15 || is_relabelling(cast) || !parses;
                let same = settled && (!cast.is_stable() || default_settings || cast.is_pinned);
                same.then(|| format!("CAST({} AS {})", args[0].sql, type_name(&cast.to, cast.typmod)))?
            }
            Op::Case => {
                let arms = args.chunks(2).map(|arm| match arm {
                    [condition, result] => format!("WHEN {} THEN {}", condition.sql, result.sql),
                    otherwise => format!("ELSE {}", otherwise[0].sql),
                });
                format!("(CASE {} END)", arms.collect::<Vec<_>>().join(" "))
            }
            Op::Coalesce => listed("COALESCE", args.iter().map(|arg| arg.sql.clone()).collect()),
            Op::Greatest => listed("GREATEST", ordered()?),
            Op::Least => listed("LEAST", ordered()?),
            _ => return None,
        };
        Some(Term::computed(sql, &expr.ty))
    }

    fn aggregate(&self, call: &AggregateCall, parts: AggregateParts, default_settings: bool) -> Option<String> {
        let (function, AggregateParts { args, order, filter }) = (call.call.function, parts);
        if function.name != "count" && !self.computes(&call.call, default_settings) {
            return None;
        }
        // DISTINCT sorts its values, and wants them written as ORDER BY has them.
        let list = match call.distinct && function.name != "count" {
            true => args.iter().map(|arg| self.key(arg, Purpose::Sorting)).collect::<Option<_>>()?,
            false if function.name == "count" => args.iter().map(|arg| arg.sql.clone()).collect(),
            false => self.arguments(&call.call, &args),
        };
        if call.distinct && !call.order.iter().all(|key| call.args.contains(&key.expr)) {
            return None;
        }
        let body = match (function.direct_args, order) {
            (Some(direct), order) => format!("({}) WITHIN GROUP (ORDER BY {})", list[..direct].join(", "), order?),
            (None, _) if list.is_empty() && function.name == "count" => "(*)".into(),
            (None, order) => {
                let order = order.map(|keys| format!(" ORDER BY {keys}")).unwrap_or_default();
                format!("({}{}{order})", if call.distinct { "DISTINCT " } else { "" }, list.join(", "))
            }
        };
        let schema = if SETTLED.contains(&function.name) { "" } else { "pg_catalog." };
        Some(format!(
            "{schema}{}{body}{}",
            function.name,
            filter.map(|condition| format!(" FILTER (WHERE {condition})")).unwrap_or_default()
        ))
    }
}
