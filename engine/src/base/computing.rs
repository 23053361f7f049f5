//! Work that keeps a thread busy.

use tokio::runtime::{Handle, RuntimeFlavor};

/// If it `is_long`, other tasks move to another thread meanwhile, where there is one.
pub(crate) fn compute_aside_if<T>(is_long: bool, work: impl FnOnce() -> T) -> T {
    if is_long && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
