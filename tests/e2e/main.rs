//! The real binary, against real servers.

mod audits;
mod backtests;
mod bad_input;
mod browser;
mod commands;
mod console;
mod decisions;
mod diffs;
mod erasure;
mod exactly_once;
mod foreign_sets;
mod gate;
mod keys;
mod model;
mod paging;
mod periods;
mod ranking;
mod real_data;
mod replay;
mod rig;
mod rules;
mod segments;
mod settlements;
mod transfer;
mod under_load;
mod webhooks;
