//! Choosing an overload, by the rules in the "Type Conversion" chapter of PostgreSQL's manual.

mod polymorphic;
mod selection;

use scrim_types::{Error, Pseudo, Result, Type, Value};

use crate::table::type_list;
use crate::{Body, Call, Function, Kind, comparison, overloads};

#[derive(Clone, Debug)]
pub struct Resolution {
    pub call: Call,
    /// Where each of the call's arguments comes from.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// The argument written at this position.
    Given(usize),
    Default(Value),
}

/// A call as it was written.
struct Request<'a> {
    kind: Kind,
    name: &'a str,
    args: &'a [Type],
    names: &'a [Option<String>],
    spread: bool,
    allow_internal: bool,
}

/// An overload that takes as many arguments as were written, under those names.
struct Candidate {
    function: &'static Function,
    /// The declared type for each written argument.
    types: Vec<Type>,
    /// The declared position of each written argument, or nothing if they are in order.
    positions: Vec<usize>,
}

/// `names` is empty unless some argument is named. A prefix operator has one argument.
pub fn resolve(
    kind: Kind,
    name: &str,
    args: &[Type],
    names: &[Option<String>],
    explicit_variadic: bool,
) -> Result<Resolution> {
    Request { kind, name, args, names, spread: explicit_variadic, allow_internal: false }.resolve()
}

/// Finds a function, internal ones included. A call that uses defaults has more arguments than were given.
pub fn function(name: &str, args: &[Type]) -> Result<Call> {
    let request = Request { kind: Kind::Function, name, args, names: &[], spread: false, allow_internal: true };
    Ok(request.resolve()?.call)
}

pub fn operator(name: &str, args: &[Type]) -> Result<Call> {
    Ok(resolve(Kind::Operator, name, args, &[], false)?.call)
}

impl Request<'_> {
    fn resolve(&self) -> Result<Resolution> {
        let visible = || {
            overloads(self.name)
                .iter()
                .copied()
                .filter(|it| it.kind == self.kind && (self.allow_internal || !it.internal))
        };
        // An operator's unknown operand is first taken to be of the other's type.
        let assumed = match (self.kind, self.args) {
            (Kind::Operator, [Type::Unknown, known] | [known, Type::Unknown]) => &[known.clone(), known.clone()],
            _ => self.args,
        };
        let is_plain = self.names.iter().all(Option::is_none) && !self.spread;
        if let Some(function) = visible().find(|function| is_plain && !function.variadic && function.args == assumed) {
            return self.finish(Candidate { function, types: function.args.clone(), positions: Vec::new() });
        }
        let mut candidates: Vec<_> = visible().filter_map(|function| self.candidate(function)).collect();
        candidates.retain(|candidate| polymorphic::accepts(&candidate.types, self.args));
        if candidates.is_empty() {
            return Err(self.undefined());
        }
        self.finish(selection::best(candidates, self.args).ok_or_else(|| self.ambiguous())?)
    }

    fn candidate(&self, function: &'static Function) -> Option<Candidate> {
        let (given, declared) = (self.args.len(), function.args.len());
        if function.variadic && !self.spread {
            let types = (0..given).map(|index| function.args[index.min(declared - 1)].clone()).collect();
            let fits = given >= declared && self.names.iter().all(Option::is_none);
            return fits.then_some(Candidate { function, types, positions: Vec::new() });
        }
        let required = declared - function.defaults.len();
        if !(required..=declared).contains(&given) {
            return None;
        }
        let position = |index| match self.names.get(index).and_then(Option::as_deref) {
            Some(name) => function.arg_names.iter().position(|known| *known == name),
            None => Some(index),
        };
        let positions: Vec<usize> = (0..given).map(position).collect::<Option<_>>()?;
        let uses = |slot| positions.iter().filter(|&&position| position == slot).count();
        if (0..declared).any(|slot| uses(slot) > 1 || (slot < required && uses(slot) == 0)) {
            return None;
        }
        let declared_type = |&position: &usize| match &function.args[position] {
            ty if function.variadic && position == declared - 1 && *ty != Type::Pseudo(Pseudo::Any) => ty.array_of(),
            ty => ty.clone(),
        };
        Some(Candidate { function, types: positions.iter().map(declared_type).collect(), positions })
    }

    fn finish(&self, Candidate { function, types, positions }: Candidate) -> Result<Resolution> {
        let (mut types, returns) = polymorphic::instantiate(&types, &function.returns, self.args)?;
        if let Body::Compare(_) = function.body {
            types = vec![comparison::operand_type(&types[0], &types[1])?; 2];
        }
        let spread = self.spread && function.variadic;
        if spread && types.last().is_none_or(|last| last.element_ref().is_none()) {
            bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
        }
        let required = function.args.len() - function.defaults.len();
        let source = |slot: usize| {
            let given = if positions.is_empty() { Some(slot) } else { positions.iter().position(|&it| it == slot) };
            match given.filter(|&index| index < types.len()) {
                Some(index) => (types[index].clone(), Argument::Given(index)),
                None => (function.args[slot].clone(), Argument::Default(function.defaults[slot - required].clone())),
            }
        };
        let (args, arguments) = (0..types.len().max(function.args.len())).map(source).unzip();
        Ok(Resolution {
            call: Call { function, args, returns, spread, is_pinned: false, collation: Default::default() },
            arguments,
        })
    }

    fn describe(&self) -> String {
        match (self.kind, self.args) {
            (Kind::Operator, [left, right]) => format!("{left} {} {right}", self.name),
            (Kind::Operator, _) => format!("{} {}", self.name, type_list(self.args)),
            (Kind::Function, _) => {
                let argument = |(index, ty): (usize, &Type)| match self.names.get(index) {
                    Some(Some(name)) => format!("{name} => {ty}"),
                    _ => ty.to_string(),
                };
                format!("{}({})", self.name, self.args.iter().enumerate().map(argument).collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn undefined(&self) -> Error {
        let (error, noun) = match self.kind {
            Kind::Function => (error!(UNDEFINED_FUNCTION, "function {} does not exist", self.describe()), "function"),
            Kind::Operator => (error!(UNDEFINED_FUNCTION, "operator does not exist: {}", self.describe()), "operator"),
        };
        error.with_hint(format!(
            "No {noun} matches the given name and argument types. You might need to add explicit type casts."
        ))
    }

    fn ambiguous(&self) -> Error {
        let (error, noun) = match self.kind {
            Kind::Function => (error!(AMBIGUOUS_FUNCTION, "function {} is not unique", self.describe()), "function"),
            Kind::Operator => (error!(AMBIGUOUS_FUNCTION, "operator is not unique: {}", self.describe()), "operator"),
        };
        error.with_hint(format!("Could not choose a best candidate {noun}. You might need to add explicit type casts."))
    }
}
