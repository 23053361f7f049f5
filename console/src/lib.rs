//! The risk desk's pages, rendered on the server. They work without the script, which adds only shortcuts.

mod frame;
mod pages;
mod workbook;

pub use pages::routes;
pub use workbook::{Cell, Workbook};
