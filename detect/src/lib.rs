//! Finds the cheats that no single result gives away. Entries go in and accusations come out, with no I/O and no
//! clock. Each detector learns what is usual from a few votes of each player, so that no busy cheat can shift it.

mod accusations;
mod chance;
mod citations;
mod collusion;
mod detection;
mod farm;
mod habits;
mod lockstep;
mod pace;
mod population;
mod rhythm;
mod sight;
mod sleepless;

pub use accusations::{Accusations, Suspect};
pub use detection::{Detection, Horizon};
