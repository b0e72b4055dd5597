//! Reads the statements that change temporary tables. What would not be enforced is refused.

use std::collections::HashSet;
use std::sync::Arc;

use scrim_sql::ast::{
    AStar, BoolTestType, BooleanTest, ColumnDef, ColumnRef, ConstrType, CopyStmt, CreateStmt, DeleteStmt, DropStmt,
    InsertStmt, IntoClause, LimitOption, Node, ObjectType, OnCommitAction, RangeVar, ResTarget, SelectStmt,
    SetOperation,
};
use scrim_sql::plan::Rel;
use scrim_sql::{Bound, NodeEnum, Options, OutputColumn, Query, bind, bind_assigned, bind_type};
use scrim_types::{Error, Result, SqlState, Type, bail, error};

use super::change::{Change, Creation};
use super::{Layout, OnCommit, is_temporary_schema};
use crate::resolver::Resolver;
use crate::writes::{self, Target};

const MAX_COLUMNS: usize = 1600;

/// The change, with the query that gives its rows. `None` if the statement is not about a temporary table.
pub fn plan_change(statement: &NodeEnum, resolver: &Resolver, options: Options) -> Result<Option<(Change, Bound)>> {
    let reader = Reader { resolver, options };
    Ok(Some(match statement {
        NodeEnum::CreateStmt(create) if let Some(name) = temporary_name(&create.relation)? => {
            reader.create(name, create)?
        }
        NodeEnum::CreateTableAsStmt(create)
            if create.objtype() == ObjectType::ObjectTable
                && let Some(into) = &create.into
                && temporary_name(&into.rel)?.is_some() =>
        {
            reader.create_as(into, select_of(&create.query)?, create.if_not_exists)?
        }
        NodeEnum::SelectStmt(select) if leftmost(select).into_clause.is_some() => {
            let mut select = (**select).clone();
            let into = take_into(&mut select).unwrap_or_default();
            temporary_name(&into.rel)?.ok_or_else(writes::no_creating)?;
            reader.create_as(&into, &select, false)?
        }
        NodeEnum::InsertStmt(insert) if let Some(table) = reader.table(&insert.relation) => {
            reader.insert(table, insert)?
        }
        NodeEnum::DeleteStmt(delete) if let Some(table) = reader.table(&delete.relation) => {
            reader.delete(table, delete)?
        }
        NodeEnum::CopyStmt(copy) if let Some(table) = reader.table(&copy.relation) => reader.copy(table, copy)?,
        NodeEnum::TruncateStmt(_) => {
            let tables = writes::targets(statement).into_iter().map(|target| reader.required(&target));
            reader.without_rows(Change::Truncate(tables.collect::<Result<_>>()?))
        }
        NodeEnum::DropStmt(drop) if drop.remove_type() == ObjectType::ObjectTable => reader.drop(statement, drop)?,
        _ => return Ok(None),
    }))
}

struct Reader<'a> {
    resolver: &'a Resolver<'a>,
    options: Options<'a>,
}

impl Reader<'_> {
    fn table(&self, name: &Option<RangeVar>) -> Option<Arc<Layout>> {
        self.resolver.scope.temporary.find(&Target::of(name.as_ref()?).name()).cloned()
    }

    fn required(&self, target: &Target) -> Result<Arc<Layout>> {
        self.resolver.scope.temporary.find(&target.name()).cloned().ok_or_else(|| target.refusal(self.resolver))
    }

    /// The client may declare parameters that nothing uses.
    fn without_rows(&self, change: Change) -> (Change, Bound) {
        let parameters = self.options.parameters.unwrap_or_default().iter().map(|ty| ty.clone().unwrap_or(Type::Text));
        let query = Query { plan: Rel::unit(), columns: Vec::new() };
        (change, Bound { query, parameters: parameters.collect(), reusable: false })
    }

    fn create(&self, name: &str, create: &CreateStmt) -> Result<(Change, Bound)> {
        let is_derived = !create.inh_relations.is_empty() || create.partspec.is_some() || create.of_typename.is_some();
        refuse_if(is_derived || !create.options.is_empty(), "inheritance, partitioning or a storage option")?;
        let columns = create.table_elts.iter().map(|element| match &element.node {
            Some(NodeEnum::ColumnDef(definition)) => self.column(definition),
            _ => Err(unenforced()),
        });
        let (columns, not_null) = columns.collect::<Result<_>>()?;
        let creation = Creation { not_null, ..creation(name, columns, create.oncommit(), create.if_not_exists)? };
        Ok(self.without_rows(Change::Create(creation)))
    }

    /// With whether it is `NOT NULL`.
    fn column(&self, definition: &ColumnDef) -> Result<(OutputColumn, bool)> {
        let collation = definition.coll_clause.as_ref().and_then(|clause| writes::words(&clause.collname).pop());
        refuse_if(
            collation.is_some_and(|name| !["C", "POSIX", "default"].contains(&name)),
            "a collation other than C",
        )?;
        let type_name = definition.type_name.as_ref().ok_or_else(|| error!(SYNTAX_ERROR, "a column needs a type"))?;
        let (ty, typmod) = bind_type(type_name, self.options)?;
        let mut not_null = false;
        for constraint in &definition.constraints {
            match &constraint.node {
                Some(NodeEnum::Constraint(it)) if it.contype() == ConstrType::ConstrNotnull => not_null = true,
                Some(NodeEnum::Constraint(it)) if it.contype() == ConstrType::ConstrNull => {}
                _ => return Err(unenforced()),
            }
        }
        Ok((OutputColumn { typmod, ..OutputColumn::new(&definition.colname, ty) }, not_null))
    }

    fn create_as(&self, into: &IntoClause, select: &SelectStmt, if_not_exists: bool) -> Result<(Change, Bound)> {
        refuse_if(!into.options.is_empty(), "a storage option")?;
        let bound = bind(select, self.options)?;
        let (mut columns, names) = (bound.query.columns.clone(), writes::words(&into.col_names));
        if names.len() > columns.len() {
            bail!(SYNTAX_ERROR, "too many column names were specified");
        }
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name.to_owned());
        let creation =
            creation(temporary_name(&into.rel)?.unwrap_or_default(), columns, into.on_commit(), if_not_exists)?;
        Ok((
            Change::Create(Creation { with_data: Some(!into.skip_data), ..creation }),
            Bound { reusable: false, ..bound },
        ))
    }

    fn insert(&self, table: Arc<Layout>, insert: &InsertStmt) -> Result<(Change, Bound)> {
        refuse_if(
            insert.on_conflict_clause.is_some() || insert.returning_clause.is_some(),
            "ON CONFLICT or RETURNING",
        )?;
        let names = insert.cols.iter().map(|column| match &column.node {
            Some(NodeEnum::ResTarget(target)) if target.indirection.is_empty() => Ok(target.name.as_str()),
            _ => Err(Error::unsupported("inserting into a part of a column")),
        });
        let mut positions = positions(&table, &names.collect::<Result<Vec<_>>>()?)?;
        if insert.select_stmt.is_none() {
            return Ok(self.without_rows(Change::Insert(table, Vec::new())));
        }
        let mut select = select_of(&insert.select_stmt)?.clone();
        refuse_if(insert.with_clause.is_some() && select.with_clause.is_some(), "WITH both before and inside INSERT")?;
        select.with_clause = select.with_clause.or_else(|| insert.with_clause.clone());
        let targets: Vec<_> = positions.iter().map(|&position| table.columns[position].clone()).collect();
        let bound = bind_assigned(&select, &targets, self.options)?;
        if bound.query.columns.len() < insert.cols.len() {
            bail!(SYNTAX_ERROR, "INSERT has more target columns than expressions");
        }
        positions.truncate(bound.query.columns.len());
        Ok((Change::Insert(table, positions), bound))
    }

    fn delete(&self, table: Arc<Layout>, delete: &DeleteStmt) -> Result<(Change, Bound)> {
        refuse_if(!delete.using_clause.is_empty() || delete.returning_clause.is_some(), "USING or RETURNING")?;
        let node = |node| Node { node: Some(node) };
        let always = scrim_sql::ast::a_const::Val::Boolval(scrim_sql::ast::Boolean { boolval: true });
        let always = node(NodeEnum::AConst(scrim_sql::ast::AConst { val: Some(always), isnull: false, location: -1 }));
        let arg = Some(delete.where_clause.clone().unwrap_or_else(|| Box::new(always)));
        let stays = BooleanTest { xpr: None, arg, booltesttype: BoolTestType::IsNotTrue.into(), location: -1 };
        let star = node(NodeEnum::ColumnRef(ColumnRef { fields: vec![node(NodeEnum::AStar(AStar {}))], location: -1 }));
        let all = ResTarget { val: Some(Box::new(star)), location: -1, ..Default::default() };
        // With its schema, so that a WITH query of the same name does not stand in for it.
        let own = delete.relation.clone().map(|name| RangeVar { schemaname: "pg_temp".into(), ..name });
        let select = SelectStmt {
            target_list: vec![node(NodeEnum::ResTarget(Box::new(all)))],
            from_clause: own.into_iter().map(NodeEnum::RangeVar).map(node).collect(),
            where_clause: Some(Box::new(node(NodeEnum::BooleanTest(Box::new(stays))))),
            with_clause: delete.with_clause.clone(),
            op: SetOperation::SetopNone.into(),
            limit_option: LimitOption::Default.into(),
            ..Default::default()
        };
        Ok((Change::Delete(table), bind(&select, self.options)?))
    }

    fn copy(&self, table: Arc<Layout>, copy: &CopyStmt) -> Result<(Change, Bound)> {
        refuse_if(copy.where_clause.is_some(), "COPY with WHERE")?;
        let positions = positions(&table, &writes::words(&copy.attlist))?;
        Ok(self.without_rows(Change::Copy(table, positions)))
    }

    fn drop(&self, statement: &NodeEnum, drop: &DropStmt) -> Result<(Change, Bound)> {
        let (mut tables, mut missing) = (Vec::new(), Vec::new());
        for target in writes::targets(statement) {
            match self.required(&target) {
                Err(error) if drop.missing_ok && error.state == SqlState::UNDEFINED_TABLE => {
                    missing.push(target.name().name.to_owned())
                }
                table => tables.push(table?),
            }
        }
        Ok(self.without_rows(Change::Drop(tables, missing)))
    }
}

/// The name, if it is that of a new temporary table.
fn temporary_name(table: &Option<RangeVar>) -> Result<Option<&str>> {
    let Some(RangeVar { schemaname, relname, relpersistence, .. }) = table else { return Ok(None) };
    match (relpersistence == "t", is_temporary_schema(schemaname)) {
        (true, false) if !schemaname.is_empty() => {
            bail!(INVALID_TABLE_DEFINITION, "cannot create temporary relation in non-temporary schema")
        }
        (false, false) => Ok(None),
        _ => Ok(Some(relname)),
    }
}

fn creation(
    name: &str,
    columns: Vec<OutputColumn>,
    on_commit: OnCommitAction,
    if_not_exists: bool,
) -> Result<Creation> {
    if columns.len() > MAX_COLUMNS {
        bail!(TOO_MANY_COLUMNS, "tables can have at most {MAX_COLUMNS} columns");
    }
    require_distinct(columns.iter().map(|column| column.name.as_str()))?;
    let is_pseudo = |ty: &Type| {
        matches!(ty.element_ref().unwrap_or(ty), Type::Pseudo(_) | Type::Record(_) | Type::Void | Type::Unknown)
    };
    if let Some(column) = columns.iter().find(|column| is_pseudo(&column.ty)) {
        bail!(INVALID_TABLE_DEFINITION, "column \"{}\" has pseudo-type {}", column.name, column.ty);
    }
    let on_commit = match on_commit {
        OnCommitAction::OncommitDeleteRows => OnCommit::DeleteRows,
        OnCommitAction::OncommitDrop => OnCommit::Drop,
        _ => OnCommit::Keep,
    };
    Ok(Creation {
        name: name.to_owned(),
        not_null: vec![false; columns.len()],
        columns,
        on_commit,
        if_not_exists,
        with_data: None,
    })
}

fn require_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once"),
        None => Ok(()),
    }
}

/// Those of the named columns, or of all if none is named.
fn positions(table: &Layout, names: &[&str]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..table.columns.len()).collect());
    }
    require_distinct(names.iter().copied())?;
    let position = |name: &&str| {
        let found = table.columns.iter().position(|column| column.name == *name);
        found.ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{}\" does not exist", table.name))
    };
    names.iter().map(position).collect()
}

fn select_of(query: &Option<Box<Node>>) -> Result<&SelectStmt> {
    match query.as_ref().and_then(|query| query.node.as_ref()) {
        Some(NodeEnum::SelectStmt(select)) => Ok(select),
        _ => Err(Error::unsupported("filling a table from this kind of statement")),
    }
}

fn leftmost(select: &SelectStmt) -> &SelectStmt {
    select.larg.as_deref().map_or(select, leftmost)
}

fn take_into(select: &mut SelectStmt) -> Option<Box<IntoClause>> {
    match &mut select.larg {
        Some(left) => take_into(left),
        None => select.into_clause.take(),
    }
}

fn refuse_if(is_used: bool, what: &str) -> Result<()> {
    if is_used { Err(Error::unsupported(format!("{what} on a temporary table"))) } else { Ok(()) }
}

fn unenforced() -> Error {
    Error::unsupported("a default, LIKE or a constraint other than NOT NULL on a temporary table")
}
