//! Calls with `OVER`.

use pg_query::Node;
use pg_query::protobuf::{FuncCall, WindowDef};
use scrim_functions::{Body, Call, Coercion, can_cast};
use scrim_types::{Result, Type, bail, error};

use super::Binder;
use super::scope::Clause;
use super::syntax::Located;
use crate::plan::{Exclusion, Expr, Frame, FrameBound, FrameUnit, Rel, SortKey, WindowCall};

/// The bits of `WindowDef::frame_options`. Each bit of a frame's end is the one above that of its start.
mod option {
    pub const GIVEN: i32 = 0x1;
    pub const ROWS: i32 = 0x4;
    pub const GROUPS: i32 = 0x8;
    pub const CURRENT_ROW: i32 = 0x200;
    pub const PRECEDING: i32 = 0x800;
    pub const FOLLOWING: i32 = 0x2000;
    pub const EXCLUDE_CURRENT_ROW: i32 = 0x8000;
    pub const EXCLUDE_GROUP: i32 = 0x10000;
    pub const EXCLUDE_TIES: i32 = 0x20000;
}

pub struct PendingWindow {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub call: WindowCall,
}

impl Binder<'_> {
    pub(super) fn window_call(
        &mut self,
        call: Call,
        args: Vec<Expr>,
        node: &FuncCall,
        over: &WindowDef,
    ) -> Result<Expr> {
        let level = self.level();
        if !level.clause.windows {
            bail!(WINDOWING_ERROR, "window functions are not allowed in {}", level.clause.name);
        }
        if args
            .iter()
            .flat_map(Expr::columns)
            .any(|id| level.windows.iter().any(|window| window.call.function.id == id))
        {
            bail!(WINDOWING_ERROR, "window function calls cannot be nested");
        }
        if node.agg_distinct || !node.agg_order.is_empty() {
            bail!(FEATURE_NOT_SUPPORTED, "DISTINCT and aggregate ORDER BY are not implemented for window functions");
        }
        if node.agg_filter.is_some() && matches!(call.function.body, Body::Window(_)) {
            bail!(FEATURE_NOT_SUPPORTED, "FILTER is not implemented for non-aggregate window functions");
        }
        let function = self.aggregate_call(call, args, node)?;
        let definition = match over.name.as_str() {
            "" => self.inherit(over.clone()),
            name => self.named_window(name),
        };
        let definition = definition.located(over.location)?;
        let (partition, order, frame) = self.within(Clause::WINDOW, |binder| {
            let partition = binder.exprs(&definition.partition_clause)?.into_iter().map(|key| binder.comparable(key));
            let partition = partition.collect::<Result<Vec<_>>>()?;
            let order = binder.sort_keys(&definition.order_clause)?;
            let frame = binder.frame(&definition, &order).located(definition.location)?;
            Ok((partition, order, frame))
        })?;
        let windows = &mut self.level().windows;
        let same = windows.iter().find(|window| {
            (&window.partition, &window.order, &window.call.frame) == (&partition, &order, &frame)
                && window.call.function.computes_the_same_as(&function)
        });
        if let Some(same) = same {
            return Ok(same.call.function.column().expr());
        }
        let result = function.column().expr();
        windows.push(PendingWindow { partition, order, call: WindowCall { function, frame } });
        Ok(result)
    }

    /// Reads a `WINDOW` clause.
    pub(super) fn define_window(&mut self, definition: &WindowDef) -> Result<()> {
        if self.named_window(&definition.name).is_ok() {
            bail!(WINDOWING_ERROR, "window \"{}\" is already defined", definition.name);
        }
        let complete = self.inherit(definition.clone())?;
        self.level().named_windows.push(complete);
        Ok(())
    }

    fn named_window(&mut self, name: &str) -> Result<WindowDef> {
        let found = self.level().named_windows.iter().find(|definition| definition.name == name);
        found.cloned().ok_or_else(|| error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist"))
    }

    fn inherit(&mut self, mut definition: WindowDef) -> Result<WindowDef> {
        if definition.refname.is_empty() {
            return Ok(definition);
        }
        let base = self.named_window(&definition.refname)?;
        let reordered = !definition.order_clause.is_empty() && !base.order_clause.is_empty();
        if !definition.partition_clause.is_empty() || reordered || base.frame_options & option::GIVEN != 0 {
            bail!(WINDOWING_ERROR, "cannot override the partition, order or frame of window \"{}\"", base.name);
        }
        definition.partition_clause = base.partition_clause;
        definition.order_clause.extend(base.order_clause);
        Ok(definition)
    }

    fn frame(&mut self, definition: &WindowDef, order: &[SortKey]) -> Result<Frame> {
        let has = |bit: i32| definition.frame_options & bit != 0;
        let unit = match () {
            () if has(option::ROWS) => FrameUnit::Rows,
            () if has(option::GROUPS) && order.is_empty() => {
                bail!(WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause")
            }
            () if has(option::GROUPS) => FrameUnit::Groups,
            () => FrameUnit::Range,
        };
        let exclusions = [
            (option::EXCLUDE_CURRENT_ROW, Exclusion::CurrentRow),
            (option::EXCLUDE_GROUP, Exclusion::Group),
            (option::EXCLUDE_TIES, Exclusion::Ties),
        ];
        let exclusion =
            exclusions.into_iter().find(|(bit, _)| has(*bit)).map_or(Exclusion::None, |(_, exclusion)| exclusion);
        let mut bound = |shift: i32, offset| match () {
            () if has(option::CURRENT_ROW << shift) => Ok(FrameBound::Current),
            () if has(option::PRECEDING << shift) => self.offset_bound(unit, order, offset, true),
            () if has(option::FOLLOWING << shift) => self.offset_bound(unit, order, offset, false),
            () => Ok(FrameBound::Unbounded),
        };
        Ok(Frame {
            unit,
            start: bound(0, &definition.start_offset)?,
            end: bound(1, &definition.end_offset)?,
            exclusion,
        })
    }

    fn offset_bound(
        &mut self,
        unit: FrameUnit,
        order: &[SortKey],
        node: &Option<Box<Node>>,
        preceding: bool,
    ) -> Result<FrameBound> {
        let amount = self.within(Clause::LIMIT, |binder| binder.expr(node))?;
        if !amount.columns().is_disjoint(&self.level().inputs) {
            bail!(INVALID_COLUMN_REFERENCE, "a frame offset must not contain variables");
        }
        if unit != FrameUnit::Range {
            let amount = self.require(amount, &Type::Int8, Coercion::Assignment, "a frame offset")?;
            return Ok(FrameBound::Offset { preceding, amount, limits: Vec::new() });
        }
        let [key] = order else {
            bail!(WINDOWING_ERROR, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column");
        };
        // The key is widened so that moving it neither overflows nor wraps around midnight.
        let (step, wide) = match &key.expr.ty {
            ty if ty.is_integer() => (Type::Int8, Type::Numeric),
            Type::Numeric => (Type::Numeric, Type::Numeric),
            Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
            Type::Date | Type::Timestamp => (Type::Interval, Type::Timestamp),
            Type::TimestampTz => (Type::Interval, Type::TimestampTz),
            Type::Time | Type::Interval => (Type::Interval, Type::Interval),
            ty => bail!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {ty}"
            ),
        };
        if amount.ty != Type::Unknown && !can_cast(&amount.ty, &step, Coercion::Implicit) {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {} and offset type {}",
                key.expr.ty,
                amount.ty
            );
        }
        let amount = self.coerce(amount, &step)?;
        let own = self.repeat(&key.expr)?.cast(&wide);
        let moved = Expr::operator(if preceding == key.descending { "+" } else { "-" }, own.clone(), amount.clone())?;
        Ok(FrameBound::Offset { preceding, amount, limits: vec![own, moved] })
    }
}

/// One operator for each distinct partition and order.
pub fn add_windows(mut plan: Rel, mut waiting: Vec<PendingWindow>) -> Rel {
    while let Some(first) = waiting.first() {
        let (partition, order) = (first.partition.clone(), first.order.clone());
        let calls = waiting.extract_if(.., |window| window.partition == partition && window.order == order);
        let calls = calls.map(|window| window.call).collect();
        plan = Rel::Window { input: Box::new(plan), partition, order, calls };
    }
    plan
}
