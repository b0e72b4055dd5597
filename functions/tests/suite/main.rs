//! Tests of the crate through its public interface.

mod calls;
mod evaluate;
mod limits;
mod reference;
mod scripts;
