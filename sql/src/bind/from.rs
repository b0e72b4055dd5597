//! The items of `FROM`: tables, subqueries and functions.

use pg_query::protobuf::{FuncCall, RangeFunction, RangeSubselect, RangeVar};
use pg_query::{Node, NodeEnum};
use scrim_types::{Error, Field, Result, Type, bail, error};

use super::call::expand;
use super::join::{check_names, join};
use super::names::implied_name;
use super::scope::{Clause, Item, Level, Named};
use super::syntax::{Located, child, inner, list, system_name};
use super::{Binder, RelationName, TABLE_OID};
use crate::plan::{Column, Expr, JoinKind, Rel};

/// A part of `FROM`, with the names that it brings. The last item has all its columns.
pub struct Source {
    pub plan: Rel,
    pub items: Vec<Item>,
}

impl Binder<'_> {
    pub(super) fn table_list(&mut self, nodes: &[Node]) -> Result<Rel> {
        let mut product = None;
        for node in nodes {
            let Source { plan, items } = self.source(inner(node)?)?;
            check_names(&self.level().items, &items)?;
            self.level().items.extend(items);
            product = Some(match product {
                Some(left) => join(left, JoinKind::Inner, plan, Vec::new()),
                None => plan,
            });
        }
        Ok(product.unwrap_or_else(Rel::unit))
    }

    /// The items already in the level are those that a lateral one may read.
    pub(super) fn source(&mut self, node: &NodeEnum) -> Result<Source> {
        let (plan, item) = match node {
            NodeEnum::JoinExpr(join) => return self.joined(join),
            NodeEnum::RangeVar(name) => self.table(name).located(name.location)?,
            NodeEnum::RangeSubselect(subquery) => self.derived_table(subquery)?,
            NodeEnum::RangeFunction(function) => self.function_table(function)?,
            NodeEnum::RangeTableSample(sample) => return self.sample(sample).located(sample.location),
            _ => return Err(Error::unsupported("this kind of FROM item")),
        };
        Ok(Source { plan, items: vec![item] })
    }

    fn table(&mut self, name: &RangeVar) -> Result<(Rel, Item)> {
        let schema = Some(name.schemaname.as_str()).filter(|schema| !schema.is_empty());
        if schema.is_none()
            && let Some(query) = self.cte_reference(&name.relname)?
        {
            let item = Item::new(Some(name.relname.clone()), self.publish(&query));
            return Ok((query.plan, item.aliased(name.alias.as_ref())?));
        }
        let written = [name.catalogname.as_str(), &name.schemaname, &name.relname];
        let written = written.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        if !name.catalogname.is_empty() && name.catalogname != self.options.catalog.database() {
            bail!(FEATURE_NOT_SUPPORTED, "cross-database references are not implemented: \"{written}\"");
        }
        let (any_case, schema_any_case) = (self.any_case(name.location, 0), self.any_case(name.location, 1));
        let relation = self.options.catalog.relation(&RelationName {
            schema,
            name: &name.relname,
            any_case,
            schema_any_case,
            only: !name.inh,
        })?;
        let relation = relation.ok_or_else(|| error!(UNDEFINED_TABLE, "relation \"{written}\" does not exist"))?;
        self.count_plan(&relation.query.plan)?;
        self.learn_vocabularies(&relation.query.plan);
        let columns = self.publish(&relation.query);
        let key = relation.key.iter().map(|&position| columns[position].expr.clone()).collect();
        let mut item = Item { schema: Some(relation.schema), key, ..Item::new(Some(name.relname.clone()), columns) };
        let mut plan = relation.query.plan;
        if let Some((oid, _)) = relation.query.columns.first().and_then(|it| it.origin).filter(|_| self.names_table_oid)
        {
            let column = Column::fresh(Type::Oid);
            item.system.push(Named { name: TABLE_OID.into(), expr: column.expr() });
            plan = plan.extend(vec![(column.id, Expr::literal(oid, Type::Oid))]);
        }
        Ok((plan, item.aliased(name.alias.as_ref())?))
    }

    fn derived_table(&mut self, subquery: &RangeSubselect) -> Result<(Rel, Item)> {
        let unseen = if subquery.lateral { Vec::new() } else { std::mem::take(&mut self.level().items) };
        let query = self.query_node(child(&subquery.subquery)?)?;
        self.level().items.extend(unseen);
        let item = Item::new(None, self.publish(&query)).aliased(subquery.alias.as_ref())?;
        Ok((query.plan, item))
    }

    fn function_table(&mut self, range: &RangeFunction) -> Result<(Rel, Item)> {
        self.count_relations(1)?;
        let mut calls: Vec<(NodeEnum, &[Node])> = Vec::new();
        for function in &range.functions {
            let [call, definitions] = list(inner(function)?) else { continue };
            let definitions = definitions.node.as_ref().map_or(range.coldeflist.as_slice(), list);
            calls.extend(separate_unnests(inner(call)?).into_iter().map(|call| (call, definitions)));
        }
        let alias = range.alias.as_ref().filter(|_| calls.len() == 1).map(|alias| &alias.aliasname);

        self.levels.push(Level::new(Clause::FUNCTION));
        let (mut columns, mut scalar) = (Vec::new(), calls.len() == 1 && !range.ordinality);
        for (call, definitions) in &calls {
            let value = self.expr_of(call)?;
            let mut value = self.typed(value)?;
            let fields = self.column_definitions(definitions)?;
            let set = self.level().sets.iter_mut().find(|set| value.as_column() == Some(set.id));
            if set.is_none() && calls.len() > 1 {
                return Err(Error::unsupported("a function of one row in ROWS FROM"));
            }
            let named_output = set.as_ref().and_then(|set| set.call.function.column);
            define_record(&mut value, set.map(|set| &mut set.call), fields)?;
            if let Type::Record(_) = value.ty {
                scalar = false;
                columns.extend(self.named_fields(value)?);
            } else {
                let name =
                    named_output.map(str::to_owned).or_else(|| alias.cloned()).unwrap_or_else(|| implied_name(call));
                columns.push(Named { name, expr: value });
            }
        }
        let sets = std::mem::take(&mut self.level().sets);
        self.levels.pop();

        let ordinality = range.ordinality.then(|| Column::fresh(Type::Int8));
        if let Some(column) = &ordinality {
            let expr = if sets.is_empty() { Expr::int8(1) } else { column.expr() };
            columns.push(Named { name: "ordinality".into(), expr });
        }
        let plan = expand(Rel::unit(), sets, ordinality.map(|column| column.id));
        let plan = plan.compute(columns.iter_mut().map(|column| column.expr.take()));
        columns.iter_mut().zip(plan.columns()).for_each(|(named, column)| named.expr = column.expr());
        let item = Item { scalar, ..Item::new(calls.first().map(|(call, _)| implied_name(call)), columns) };
        Ok((plan, item.aliased(range.alias.as_ref())?))
    }

    fn column_definitions(&self, nodes: &[Node]) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        for node in nodes {
            if let NodeEnum::ColumnDef(definition) = inner(node)?
                && let Some(type_name) = &definition.type_name
            {
                let (ty, typmod) = self.type_name(type_name)?;
                if typmod >= 0 {
                    return Err(
                        Error::unsupported("a type modifier in a column definition list").located(definition.location)
                    );
                }
                fields.push(Field { name: definition.colname.clone(), ty });
            }
        }
        Ok(fields)
    }
}

/// Gives a function that returns just `record` the fields that the query declares for it.
fn define_record(value: &mut Expr, set: Option<&mut scrim_functions::Call>, fields: Vec<Field>) -> Result<()> {
    match (matches!(&value.ty, Type::Record(known) if known.is_empty()), fields.is_empty()) {
        (false, true) => return Ok(()),
        (true, true) => bail!(SYNTAX_ERROR, "a column definition list is required for functions returning \"record\""),
        (false, false) => {
            bail!(SYNTAX_ERROR, "a column definition list is only allowed for functions returning \"record\"")
        }
        (true, false) => value.ty = Type::Record(fields.into()),
    }
    if let (Some(call), _) | (None, crate::plan::Op::Call(call)) = (set, &mut value.op) {
        call.returns = value.ty.clone();
    }
    Ok(())
}

/// `unnest(a, b)` in `FROM` means `ROWS FROM (unnest(a), unnest(b))`.
fn separate_unnests(node: &NodeEnum) -> Vec<NodeEnum> {
    match node {
        NodeEnum::FuncCall(call) if system_name(&call.funcname) == Some("unnest") && call.args.len() > 1 => {
            let single = |arg: &Node| {
                let (funcname, location) = (call.funcname.clone(), call.location);
                NodeEnum::FuncCall(Box::new(FuncCall {
                    funcname,
                    args: vec![arg.clone()],
                    location,
                    ..FuncCall::default()
                }))
            };
            call.args.iter().map(single).collect()
        }
        _ => vec![node.clone()],
    }
}
