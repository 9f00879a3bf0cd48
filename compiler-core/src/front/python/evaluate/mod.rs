//! The evaluator: it settles what is known at compile time, and emits IR for the rest.

pub(super) mod attribute;
pub(super) mod builtins;
pub(super) mod call;
pub(super) mod class;
pub(super) mod closure;
pub(super) mod constant;
pub(super) mod control;
pub(super) mod dtype;
pub(super) mod expression;
pub(super) mod external;
pub(super) mod globals;
pub(super) mod object;
pub(super) mod operators;
pub(super) mod primitives;
mod rejects;
pub(super) mod site;
pub(super) mod statement;
pub(super) mod tensor_builder;
