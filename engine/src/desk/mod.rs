//! What the risk team reads, and the work that keeps its queue in order.

mod cases;
mod profile;
mod results;
mod rule_stats;
mod stakes;
mod sweep;
mod trail;

pub use self::cases::{CasePage, CaseSummary, CaseView, Found};
pub use self::profile::{LinkedPlayer, Profile, Spread};
pub use self::results::ResultView;
pub use self::rule_stats::{ExemptionView, RuleStats};
pub use self::stakes::{Outcomes, Place};
pub use self::sweep::{ResultFilter, Swept};
pub use self::trail::ActionView;
