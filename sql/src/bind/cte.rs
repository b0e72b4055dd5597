//! `WITH`. Each reference gets its own copy of the query, so that filters and pushdown reach into it.

use pg_query::NodeEnum;
use pg_query::protobuf::{CommonTableExpr, SelectStmt, SetOperation, WithClause};
use scrim_types::{Error, Result, bail};

use super::scope::rename;
use super::select::select_of;
use super::setop::sides;
use super::syntax::{Located, child, inner, strings};
use super::{Binder, Query};
use crate::plan::{Buffer, Column, Rel};

pub struct Cte {
    name: String,
    /// `None` where it may not be named yet: in the first branch of a recursive query, and ahead of its own place.
    query: Option<Query>,
    references: usize,
}

impl Cte {
    fn unbound(cte: &CommonTableExpr) -> Self {
        Self { name: cte.ctename.clone(), query: None, references: 0 }
    }
}

impl Binder<'_> {
    pub(super) fn with(&mut self, with: &WithClause) -> Result<()> {
        let mut waiting: Vec<&CommonTableExpr> = Vec::new();
        for node in with.ctes.iter().rev() {
            let NodeEnum::CommonTableExpr(cte) = inner(node)? else { continue };
            if waiting.iter().any(|other| other.ctename == cte.ctename) {
                bail!(DUPLICATE_ALIAS, "WITH query name \"{}\" specified more than once", cte.ctename);
            }
            waiting.push(cte);
        }
        // Under RECURSIVE a query may name a later one. Its binding then fails, and is retried after that one's.
        let mut retries = 0;
        while let Some(cte) = waiting.pop() {
            let (levels, first) = (self.levels.len(), self.ctes.len());
            self.ctes.extend(waiting.iter().filter(|_| with.recursive).map(|later| Cte::unbound(later)));
            let bound = self.cte_query(cte, with.recursive).located(cte.location);
            let wanted = self.ctes.drain(first..).take(waiting.len()).position(|later| later.references > 0);
            match wanted.filter(|_| with.recursive) {
                None => {
                    self.ctes.push(Cte { query: Some(bound?), ..Cte::unbound(cte) });
                    retries = 0;
                }
                Some(_) if retries > waiting.len() => {
                    return Err(Error::unsupported("mutual recursion between WITH items"));
                }
                Some(wanted) => {
                    self.levels.truncate(levels);
                    let wanted = waiting.remove(wanted);
                    waiting.extend([cte, wanted]);
                    retries += 1;
                }
            }
        }
        Ok(())
    }

    fn cte_query(&mut self, cte: &CommonTableExpr, recursive: bool) -> Result<Query> {
        if cte.search_clause.is_some() || cte.cycle_clause.is_some() {
            return Err(Error::unsupported("SEARCH or CYCLE in a recursive query"));
        }
        let select = select_of(child(&cte.ctequery)?)?;
        let mut query = if recursive {
            let own = self.ctes.len();
            self.ctes.push(Cte::unbound(cte));
            let bound = self.select_from(select, false, |binder, select| binder.recursive_union(cte, select, own))?;
            self.ctes.truncate(own);
            bound.query
        } else {
            self.query(select)?
        };
        name_columns(cte, &mut query)?;
        // Copies of a volatile query would disagree. Whether those of an aggregate are worth sharing is left open.
        let aggregates = query.plan.any(&mut |rel| matches!(rel, Rel::Aggregate { .. }));
        if (aggregates || query.plan.is_volatile()) && query.plan.outer_columns().is_empty() {
            query.plan = Rel::Shared { key: Buffer::handle(), input: Box::new(query.plan) };
        }
        Ok(query)
    }

    /// `own` is the position of the query among those in scope.
    fn recursive_union(&mut self, cte: &CommonTableExpr, select: &SelectStmt, own: usize) -> Result<Query> {
        if select.op() != SetOperation::SetopUnion {
            return self.set_operation(select);
        }
        let (seed, step) = sides(select)?;
        let seed = self.select(seed, true)?;
        let (buffer, types) = (Buffer::handle(), seed.query.columns.iter().map(|column| column.ty.clone()));
        let mut previous =
            Query { plan: Rel::scan(buffer.clone(), types.map(Column::fresh)), columns: seed.query.columns.clone() };
        name_columns(cte, &mut previous)?;
        self.ctes[own].query = Some(previous.clone());
        let step = self.select(step, true)?;
        self.ctes[own].query = None;
        match self.ctes[own].references {
            0 => return self.combine(select, seed, step),
            1 => {}
            _ => bail!(
                INVALID_RECURSION,
                "recursive reference to query \"{}\" must not appear more than once",
                cte.ctename
            ),
        }
        if !select.sort_clause.is_empty() || select.limit_count.is_some() || select.limit_offset.is_some() {
            return Err(Error::unsupported("ORDER BY, LIMIT or OFFSET in a recursive query"));
        }
        let reads_previous =
            |plan: &Rel| plan.any(&mut |rel| matches!(rel, Rel::Scan { table, .. } if *table == buffer));
        let misplaced = |rel: &Rel| match rel {
            Rel::Aggregate { input, calls, .. } => !calls.is_empty() && reads_previous(input),
            _ => rel.exprs().into_iter().any(|expr| {
                let mut found = false;
                expr.plans(&mut |plan| found |= reads_previous(plan));
                found
            }),
        };
        if step.query.plan.any(&mut { misplaced }) {
            bail!(
                INVALID_RECURSION,
                "recursive reference to query \"{}\" must not appear within a subquery or under an aggregate",
                cte.ctename
            );
        }
        let (outputs, seed, step) = self.align(select, seed, step)?;
        if let Some((first, overall)) =
            previous.columns.iter().zip(&outputs).find(|(first, overall)| first.ty != overall.ty)
        {
            bail!(
                DATATYPE_MISMATCH,
                "recursive query \"{}\" column \"{}\" has type {} in non-recursive term but type {} overall",
                cte.ctename,
                first.name,
                first.ty,
                overall.ty
            );
        }
        let columns = outputs.iter().map(|output| Column::fresh(output.ty.clone())).collect();
        let plan =
            Rel::Recursive { buffer, columns, seed: Box::new(seed), step: Box::new(step), distinct: !select.all };
        Ok(Query { plan, columns: outputs })
    }

    pub(super) fn cte_reference(&mut self, name: &str) -> Result<Option<Query>> {
        let Some(cte) = self.ctes.iter_mut().rev().find(|cte| cte.name == name) else { return Ok(None) };
        cte.references += 1;
        let Some(query) = &cte.query else {
            bail!(
                INVALID_RECURSION,
                "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
            );
        };
        let copy = Query { plan: query.plan.copy(), columns: query.columns.clone() };
        self.count_plan(&copy.plan)?;
        Ok(Some(copy))
    }
}

fn name_columns(cte: &CommonTableExpr, query: &mut Query) -> Result<()> {
    rename(&cte.ctename, query.columns.iter_mut().map(|column| &mut column.name), &strings(&cte.aliascolnames))
}
