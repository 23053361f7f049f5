//! What every room may use. It knows of no game.

mod actor;
mod computing;
mod error;
mod paging;
mod rounds;
mod settings;
mod supervisor;
mod watched;

pub use self::actor::Actor;
pub(crate) use self::computing::compute_aside_if;
pub(crate) use self::error::Result;
pub use self::error::{EngineError, Kind};
pub use self::paging::{Between, Paging, Whence, cut_page};
pub(crate) use self::paging::{not_of_this_list, page_number, within};
pub(crate) use self::rounds::Rounds;
pub use self::settings::{Clock, Memory, Settings};
pub(crate) use self::supervisor::HeavyWork;
pub use self::supervisor::Supervisor;
pub(crate) use self::watched::Watched;
