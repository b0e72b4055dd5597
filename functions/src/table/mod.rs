//! The table of functions and operators.

mod builder;
mod reference;
mod signature;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

pub(crate) use builder::Table;
pub use reference::reference;
use scrim_types::{Type, Value};

use crate::{Aggregate, Comparison, Scalar, Set};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Volatility {
    Immutable,
    /// Reads the context.
    Stable,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
}

#[derive(Clone)]
pub enum Body {
    Scalar(Scalar),
    Compare(Comparison),
    Set(Set),
    Aggregate(Aggregate),
    /// Run by the executor.
    Window(WindowFunction),
    /// Run by the host, through `Session::call`.
    Session,
}

/// One overload.
pub struct Function {
    pub name: &'static str,
    pub kind: Kind,
    /// For a variadic function, the last is the type of each of the remaining arguments.
    pub args: Vec<Type>,
    pub returns: Type,
    pub variadic: bool,
    /// One for each argument, or none.
    pub arg_names: Vec<&'static str>,
    /// For the last arguments.
    pub defaults: Vec<Value>,
    /// A NULL argument gives NULL, or for an aggregate skips the row.
    pub strict: bool,
    pub volatility: Volatility,
    /// It can neither fail nor reveal its input.
    pub leakproof: bool,
    /// Its result depends on the collation of its arguments.
    pub collated: bool,
    /// A PostgreSQL source may run it under this name.
    pub portable: bool,
    /// It stands for syntax, and cannot be called by name.
    pub internal: bool,
    /// The name of a set-returning function's only output column.
    pub column: Option<&'static str>,
    /// An aggregate whose result depends on the order of its rows.
    pub order_sensitive: bool,
    /// For an ordered-set aggregate, how many arguments precede `WITHIN GROUP`.
    pub direct_args: Option<usize>,
    pub category: &'static str,
    pub body: Body,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, type_list(&self.args))
    }
}

/// Entries live in one static table, so their addresses identify them.
impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

pub(crate) fn type_list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

pub fn all() -> &'static [Function] {
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let mut table = Table::default();
        crate::declare(&mut table);
        table.finish()
    });
    &ALL
}

/// The entries with this name, internal ones included.
pub fn overloads(name: &str) -> &'static [&'static Function] {
    static INDEX: LazyLock<HashMap<&str, Vec<&Function>>> = LazyLock::new(|| {
        let mut index = HashMap::<_, Vec<_>>::new();
        all().iter().for_each(|function| index.entry(function.name).or_default().push(function));
        index
    });
    INDEX.get(name).map_or(&[], Vec::as_slice)
}

/// Whether SQL can call a function or operator by this name.
pub fn exists(name: &str) -> bool {
    overloads(name).iter().any(|function| !function.internal)
}
