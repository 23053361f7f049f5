//! Boards in sorted sets. Encodings and sharding are written once, above a small store interface
//! that Redis, an in-process store and the ledger implement.

mod codec;
mod error;
mod estimate;
mod foreign;
mod frozen;
mod generation;
mod guest;
mod member;
mod read;
mod registry;
pub mod store;
mod ties;

pub use codec::{Codec, Decoded, PackedSpan};
pub use error::RankerError;
pub use foreign::ForeignSets;
pub use frozen::{Distinct, Freezer};
pub use generation::{Generation, Scanned};
pub use member::{Item, Member};
pub use read::{Page, Ranked, Start};
pub use registry::Registry;

type Result<T, E = RankerError> = std::result::Result<T, E>;
