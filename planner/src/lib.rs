//! Cards, masks, pushdown, system catalogs and execution.
