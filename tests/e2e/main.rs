//! The real binary, against real servers.

mod audits;
mod bad_input;
mod commands;
mod diffs;
mod exactly_once;
mod foreign_sets;
mod gate;
mod keys;
mod model;
mod ranking;
mod real_data;
mod replay;
mod rig;
mod rules;
mod under_load;
