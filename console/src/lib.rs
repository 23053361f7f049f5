//! The risk desk's pages, rendered on the server. They work without the script, which adds shortcuts, drafts, guards against slips and the choice of theme.

mod frame;
mod pages;
mod workbook;

pub use pages::routes;
pub use workbook::{Cell, Workbook};
