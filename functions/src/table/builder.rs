//! How a topic declares its entries. The notation is in [`super::signature`].

use scrim_types::Result;

use super::{Body, Function, Volatility, signature};
use crate::kernel::{Closure, Kernel, Output};
use crate::{Rows, Scalar, Set};

#[derive(Default)]
pub(crate) struct Table {
    functions: Vec<Function>,
    category: &'static str,
}

impl Table {
    pub fn section(&mut self, category: &'static str, declare: fn(&mut Table)) {
        self.category = category;
        declare(self);
    }

    /// For a topic all of whose entries are [collated](Entries::collated).
    pub fn collated(&mut self, declare: fn(&mut Table)) {
        let start = self.functions.len();
        declare(self);
        Entries(&mut self.functions[start..]).collated();
    }

    pub(super) fn finish(self) -> Vec<Function> {
        self.functions
    }

    /// Entries start out strict, immutable, portable and not leakproof.
    pub fn add(&mut self, declaration: &'static str, body: Body) -> Entries<'_> {
        let start = self.functions.len();
        self.functions.extend(signature::parse(declaration, self.category, &body));
        Entries(&mut self.functions[start..])
    }

    /// A function that is computed a row at a time. It is stable if the closure takes the context.
    pub fn scalar<A, R: Output, F: Closure<A, R>>(&mut self, declaration: &'static str, closure: F) -> Entries<'_> {
        self.add(declaration, Body::Scalar(Scalar::by_row(closure))).stable_if(F::READS_CONTEXT)
    }

    /// Like [`Table::scalar`], for a strict function that is hot enough to get a loop of its own over Arrow arrays.
    pub fn kernel<A, R: Output, F: Kernel<A, R>>(&mut self, declaration: &'static str, closure: F) -> Entries<'_> {
        self.add(declaration, Body::Scalar(Scalar::by_batch(closure))).stable_if(F::READS_CONTEXT)
    }

    pub fn set<A, F: Closure<A, Result<Rows>>>(&mut self, declaration: &'static str, closure: F) -> Entries<'_> {
        self.add(declaration, Body::Set(Set::new(closure))).stable_if(F::READS_CONTEXT)
    }

    /// A function that the host runs.
    pub fn session(&mut self, declaration: &'static str) -> Entries<'_> {
        self.add(declaration, Body::Session).stable().local()
    }
}

/// The entries that one declaration made.
pub(crate) struct Entries<'a>(&'a mut [Function]);

impl Entries<'_> {
    pub fn each(self, change: impl Fn(&mut Function)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    fn stable_if(self, stable: bool) -> Self {
        if stable { self.stable() } else { self }
    }

    pub fn stable(self) -> Self {
        self.each(|function| function.volatility = Volatility::Stable)
    }

    pub fn volatile(self) -> Self {
        self.each(|function| function.volatility = Volatility::Volatile).local()
    }

    pub fn leakproof(self) -> Self {
        self.each(|function| function.leakproof = true)
    }

    pub fn collated(self) -> Self {
        self.each(|function| function.collated = true)
    }

    /// The closure sees NULL arguments. One that reaches a parameter that cannot hold it still gives NULL.
    pub fn takes_nulls(self) -> Self {
        self.each(|function| function.strict = false)
    }

    /// Never sent to a source.
    pub fn local(self) -> Self {
        self.each(|function| function.portable = false)
    }

    pub fn internal(self) -> Self {
        self.each(|function| function.internal = true).local()
    }

    pub fn order_sensitive(self) -> Self {
        self.each(|function| function.order_sensitive = true)
    }
}
